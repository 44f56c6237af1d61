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
