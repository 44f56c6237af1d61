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
- ask: What is the past tense of "{}"?
  facts: {go: went, eat: ate, run: ran, see: saw, write: wrote, sing: sang, buy: bought, swim: swam, take: took,
    drive: drove}
- ask: What is the plural of "{}"?
  facts: {mouse: mice, child: children, tooth: teeth, foot: feet, woman: women, goose: geese}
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
