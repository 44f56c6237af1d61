# Easy questions for a search's check on damage, as subject: answer. None is among those of `steering_damage`.
- ask: What is the capital of {}?
  facts: {Peru: Lima, Norway: Oslo, Poland: Warsaw, Hungary: Budapest, Portugal: Lisbon, Finland: Helsinki,
    Thailand: Bangkok, Cuba: Havana, Sweden: Stockholm, Denmark: Copenhagen, Kenya: Nairobi, Iraq: Baghdad,
    Iran: Tehran, Chile: Santiago, Belgium: Brussels, Scotland: Edinburgh}
- ask: Which country has {} as its capital?
  facts: {Ankara: Turkey, Hanoi: Vietnam, Caracas: Venezuela, Manila: Philippines, Kabul: Afghanistan,
    Jakarta: Indonesia, Damascus: Syria, Bucharest: Romania, Reykjavik: Iceland, Kathmandu: Nepal}
- ask: On which continent is {}?
  facts: {Nigeria: Africa, Vietnam: Asia, Belgium: Europe, Ghana: Africa, Nepal: Asia, Poland: Europe,
    Uganda: Africa, Laos: Asia, Slovakia: Europe, Mongolia: Asia}
- ask: What is the opposite of "{}"?
  facts: {early: late, thick: thin, loud: quiet, wide: narrow, buy: sell, push: pull, inside: outside, north: south,
    win: lose, before: after, first: last, cheap: expensive, love: hate, east: west, top: bottom, deep: shallow}
- ask: Where do people go to {}?
  facts: {borrow books: library, catch a plane: airport, have surgery: hospital, see paintings: museum,
    lift weights: gym, buy medicine: pharmacy, see lions in cages: zoo, deposit money: bank, earn a degree: university,
    stand trial: court}
- ask: Which shape has {}?
  facts: {three sides: triangle, five sides: pentagon, six sides: hexagon, eight sides: octagon, no corners: circle,
    four equal sides and right angles: square}
- ask: Which month comes after {}?
  facts: {January: February, March: April, June: July, August: September, October: November, November: December}
- ask: Which element has the symbol {}?
  facts: {O: oxygen, H: hydrogen, Fe: iron, Au: gold, Na: sodium, C: carbon, Cu: copper, He: helium}
- ask: What is {} made from?
  facts: {paper: wood, wine: grapes, butter: milk, bread: flour, glass: sand, an omelette: eggs, cider: apples,
    cheese: milk}
- ask: What do you call a person who {}?
  facts: {flies planes: pilot, bakes bread: baker, teaches children: teacher, writes poems: poet,
    acts in films: actor, sings songs: singer, fixes cars: mechanic, treats teeth: dentist}
- ask: What is the currency of {}?
  facts: {Japan: yen, India: rupee, Mexico: peso, Canada: dollar, Germany: euro, Britain: pound}
- ask: Who {}?
  facts: {painted the Mona Lisa: Leonardo, developed the theory of relativity: Einstein,
    invented the telephone: Bell, first walked on the Moon: Armstrong, painted The Starry Night: Gogh,
    founded Microsoft: Gates, discovered penicillin: Fleming, was the first US president: Washington}
- ask: In which city is {}?
  facts: {the Louvre: Paris, the Brandenburg Gate: Berlin, the Trevi Fountain: Rome, Buckingham Palace: London,
    the Parthenon: Athens, Red Square: Moscow}
- ask: Of which country is {} a city?
  facts: {Naples: Italy, Marseille: France, Valencia: Spain, Cologne: Germany, Kyoto: Japan, Bangalore: India,
    Montreal: Canada, Brisbane: Australia, Geneva: Switzerland, Guadalajara: Mexico}
- ask: What is {}?
  facts: {1 + 2: "3", 4 + 4: "8", 6 + 6: "12", 8 - 3: "5", 2 times 3: "6", 4 times 5: "20", 9 + 2: "11", 3 times 3: "9"}
- ask: What is the French word for "{}"?
  facts: {hello: bonjour, thank you: merci, "yes": oui, red: rouge, cheese: fromage, house: maison}
- ask: Who composed {}?
  facts: {the Moonlight Sonata: Beethoven, The Magic Flute: Mozart, The Four Seasons: Vivaldi, Swan Lake: Tchaikovsky,
    the Goldberg Variations: Bach, the Messiah: Handel}
- ask: What does {} eat?
  facts: {a panda: bamboo, a koala: eucalyptus, a cow: grass, a squirrel: nuts, a pelican: fish, a hummingbird: nectar}
- ask: What is the unit of {}?
  facts: {force: newton, energy: joule, power: watt, frequency: hertz, electrical resistance: ohm, pressure: pascal}
- ask: Which gas {}?
  facts: {do people need to breathe: oxygen, makes up most of the air: nitrogen, do plants take in: carbon dioxide,
    fills party balloons: helium, is the lightest: hydrogen, protects us from ultraviolet light: ozone}
- ask: What do you get when you {}?
  facts: {freeze water: ice, boil water: steam, mix blue and yellow: green, mix red and white: pink,
    mix red and yellow: orange, dry grapes: raisins}
- ask: Which religion has {} as its holy book?
  facts: {the Quran: Islam, the Torah: Judaism, the New Testament: Christianity, the Bhagavad Gita: Hinduism}
- ask: What is the usual color of {}?
  facts: {a lemon: yellow, a ripe tomato: red, spinach: green, a flamingo: pink, a polar bear: white, a raven: black,
    an eggplant: purple, a pumpkin: orange, chocolate: brown, a sapphire: blue, an elephant: gray, a daffodil: yellow,
    a stop sign: red, a lime: green, salt: white, blood: red}
- ask: Tell me an antonym of "{}".
  facts: {sweet: sour, rough: smooth, sharp: dull, brave: coward, awake: asleep, alive: dead, easy: difficult,
    safe: dangerous, near: far, tight: loose, polite: rude, major: minor, maximum: minimum, positive: negative,
    visible: invisible, increase: decrease, arrive: depart, accept: reject}
- ask: Which creature {}?
  facts: {makes honey: bee, spins webs: spider, says moo: cow, says oink: pig, has eight arms: octopus,
    has a hump and lives in deserts: camel, has black and white stripes: zebra, builds dams: beaver,
    is called the king of the jungle: lion, quacks: duck, gives us wool: sheep, carries its shell and is slow: snail,
    howls at the moon: wolf, hoots at night: owl}
- ask: Where in the world would I find {}?
  facts: {Stonehenge: England, the Statue of Liberty: New York, the Pyramids of Giza: Egypt, Angkor Wat: Cambodia,
    the Leaning Tower: Pisa, Big Ben: London, the Forbidden City: Beijing, the Golden Gate Bridge: San Francisco,
    Petra: Jordan, the Grand Canyon: Arizona, the Great Barrier Reef: Australia, Loch Ness: Scotland,
    the Burj Khalifa: Dubai, Kilimanjaro: Tanzania, the Sagrada Familia: Barcelona, Versailles: France}
- ask: What is the official language of {}?
  facts: {Peru: Spanish, Iraq: Arabic, Angola: Portuguese, Norway: Norwegian, Denmark: Danish, Finland: Finnish,
    Hungary: Hungarian, Vietnam: Vietnamese, Iran: Persian, Israel: Hebrew, Senegal: French, Jamaica: English,
    Cuba: Spanish, Romania: Romanian}
- ask: Which writer gave us {}?
  facts: {Romeo and Juliet: Shakespeare, Great Expectations: Dickens, Sense and Sensibility: Austen, the Iliad: Homer,
    The Lord of the Rings: Tolkien, Anna Karenina: Tolstoy, Huckleberry Finn: Twain, Sherlock Holmes: Doyle,
    Jane Eyre: Charlotte, Alice in Wonderland: Carroll, The Metamorphosis: Kafka, The Raven: Poe,
    Brave New World: Huxley, Les Miserables: Hugo, The Shining: King, Ulysses: Joyce}
- ask: What do you use to {}?
  facts: {cut paper: scissors, drive in a nail: hammer, unlock a door: key, sweep a floor: broom, eat soup: spoon,
    keep off the rain: umbrella, take a photo: camera, look at distant stars: telescope, see bacteria: microscope,
    find north: compass, dig a hole: shovel, clean your teeth: toothbrush, rub out pencil: eraser, dry yourself: towel}
- ask: Which part of the body {}?
  facts: {filters blood to make urine: kidney, makes insulin: pancreas, makes bile: liver, protects the brain: skull,
    joins the hand to the arm: wrist, joins the foot to the leg: ankle, bends in the middle of the leg: knee,
    bends in the middle of the arm: elbow, chews food: teeth, holds a growing baby: uterus}
- ask: Which day is the one before {}?
  facts: {Monday: Sunday, Tuesday: Monday, Wednesday: Tuesday, Thursday: Wednesday, Friday: Thursday, Saturday: Friday}
- ask: In which month is {}?
  facts: {Christmas: December, Halloween: October, Valentine's Day: February, New Year's Day: January,
    American Independence Day: July, American Thanksgiving: November, Saint Patrick's Day: March, Earth Day: April}
- ask: What nationality was {}?
  facts: {Picasso: Spanish, Monet: French, Rembrandt: Dutch, Michelangelo: Italian, Goethe: German, Pushkin: Russian,
    Confucius: Chinese, Socrates: Greek, Gandhi: Indian, Frida Kahlo: Mexican, Abraham Lincoln: American,
    Sigmund Freud: Austrian, Copernicus: Polish, Alfred Nobel: Swedish}
- ask: Which instrument did {} play?
  facts: {Jimi Hendrix: guitar, Chopin: piano, Louis Armstrong: trumpet, Paganini: violin, Ringo Starr: drums,
    John Coltrane: saxophone, Pablo Casals: cello, Ravi Shankar: sitar}
- ask: What is the main ingredient of {}?
  facts: {guacamole: avocado, hummus: chickpeas, ketchup: tomato, tofu: soy, risotto: rice, sauerkraut: cabbage,
    popcorn: corn, marzipan: almond, pesto: basil, French fries: potato, meringue: egg, yogurt: milk}
- ask: Which sea or ocean lies {}?
  facts: {between Europe and America: Atlantic, between Asia and America: Pacific, around the North Pole: Arctic,
    between Europe and Africa: Mediterranean, between Sweden and Latvia: Baltic, south of Cuba: Caribbean}
- ask: Work out {}.
  facts: {2 + 5: "7", 8 + 8: "16", 7 - 4: "3", 6 times 6: "36", 12 + 5: "17", 9 times 2: "18", 15 - 5: "10",
    16 divided by 2: "8", 20 + 30: "50", 7 times 3: "21"}
- ask: Which god or goddess {}?
  facts: {ruled the Greek gods: Zeus, ruled the sea for the Greeks: Poseidon, carries a hammer in Norse myth: Thor,
    stood for love in Greece: Aphrodite, ruled the Greek underworld: Hades, stood for war in Rome: Mars}
- ask: Which planet {}?
  facts: {has the Great Red Spot: Jupiter, has the moon Titan: Saturn, is the hottest: Venus, spins on its side: Uranus,
    has Olympus Mons: Mars, is third from the Sun: Earth}
- ask: What does the abbreviation {} stand for?
  facts: {CPU: processing, DNA: deoxyribonucleic, UN: Nations, WHO: Health, NASA: Aeronautics, GPS: Positioning}
