# More easy questions, as subject: answer. Any steering flips some answers each way, so the 100 facts alone
# could rule out only a loss near 0.
- ask: Name the capital city of {}.
  facts: {Argentina: Buenos Aires, Uruguay: Montevideo, Latvia: Riga, Bulgaria: Sofia, Serbia: Belgrade, Croatia: Zagreb,
    Morocco: Rabat, Ethiopia: Addis Ababa, Pakistan: Islamabad, Lebanon: Beirut, Jordan: Amman, Qatar: Doha,
    Australia: Canberra, New Zealand: Wellington, Jamaica: Kingston, Wales: Cardiff, Ecuador: Quito, Senegal: Dakar}
- ask: Which country is {} in?
  facts: {Venice: Italy, Lyon: France, Seville: Spain, Hamburg: Germany, Osaka: Japan, Shanghai: China, Mumbai: India,
    Melbourne: Australia, Vancouver: Canada, Istanbul: Turkey, Krakow: Poland, Porto: Portugal, Zurich: Switzerland,
    Machu Picchu: Peru, Lagos: Nigeria, Rotterdam: Netherlands}
- ask: In which US state is {}?
  facts: {Los Angeles: California, Houston: Texas, Miami: Florida, Chicago: Illinois, Las Vegas: Nevada,
    Boston: Massachusetts, Honolulu: Hawaii, Denver: Colorado, Detroit: Michigan, Atlanta: Georgia}
- ask: What language do most people speak in {}?
  facts: {Argentina: Spanish, Egypt: Arabic, Portugal: Portuguese, the Netherlands: Dutch, Sweden: Swedish,
    Poland: Polish, Greece: Greek, Turkey: Turkish, New Zealand: English, Chile: Spanish}
- ask: Give the opposite of the word "{}".
  facts: {open: closed, light: dark, young: old, hard: soft, tall: short, left: right, "true": "false", heavy: light,
    friend: enemy, begin: end, above: below, always: never, guilty: innocent, more: less, ancient: modern,
    remember: forget}
- ask: What is the state capital of {}?
  facts: {California: Sacramento, Texas: Austin, Florida: Tallahassee, New York: Albany, Arizona: Phoenix,
    Tennessee: Nashville, Ohio: Columbus, Utah: Salt Lake City, Oregon: Salem, Alaska: Juneau, Idaho: Boise,
    Alabama: Montgomery}
- ask: What is a baby {} called?
  facts: {dog: puppy, cat: kitten, cow: calf, sheep: lamb, horse: foal, bear: cub, kangaroo: joey, frog: tadpole}
- ask: What is the chemical symbol for {}?
  facts: {silver: Ag, lead: Pb, nickel: Ni, zinc: Zn, magnesium: Mg, chlorine: Cl, neon: Ne, lithium: Li}
- ask: What is {}?
  facts: {2 + 2: "4", 3 + 4: "7", 5 + 5: "10", 6 + 3: "9", 10 - 4: "6", 9 - 1: "8", 3 times 4: "12", 5 times 5: "25",
    7 + 8: "15", 10 times 10: "100", 2 times 7: "14", 20 divided by 4: "5"}
- ask: Which sport did {} play?
  facts: {Michael Jordan: basketball, Roger Federer: tennis, Tiger Woods: golf, Babe Ruth: baseball,
    Wayne Gretzky: hockey, Sachin Tendulkar: cricket, Serena Williams: tennis, Kobe Bryant: basketball}
- ask: Who is the author of {}?
  facts: {Moby-Dick: Melville, The Great Gatsby: Fitzgerald, Frankenstein: Shelley, Dracula: Stoker,
    Don Quixote: Cervantes, The Old Man and the Sea: Hemingway, Crime and Punishment: Dostoevsky,
    The Divine Comedy: Dante, The Republic: Plato, Macbeth: Shakespeare}
- ask: Which river flows through {}?
  facts: {London: Thames, Paris: Seine, Cairo: Nile, Rome: Tiber, Vienna: Danube, New Orleans: Mississippi}
- ask: Which company makes {}?
  facts: {the iPhone: Apple, Windows: Microsoft, the PlayStation: Sony, the Corolla: Toyota, Photoshop: Adobe,
    the Kindle: Amazon, the Mustang: Ford, Android: Google, the Galaxy phone: Samsung, Air Jordan shoes: Nike}
- ask: Which country does {} come from?
  facts: {sushi: Japan, pizza: Italy, paella: Spain, kimchi: Korea, the taco: Mexico, the baguette: France,
    pho: Vietnam, goulash: Hungary, yoga: India, the tango: Argentina}
- ask: What does {} measure?
  facts: {a thermometer: temperature, a barometer: pressure, a clock: time, a ruler: length, a speedometer: speed,
    a voltmeter: voltage, an odometer: distance, a protractor: angle}
- ask: What does {} study?
  facts: {a botanist: plants, a zoologist: animals, a geologist: Earth, a linguist: language, a meteorologist: weather,
    an ornithologist: birds, an entomologist: insects, a cardiologist: heart, a dermatologist: skin,
    a seismologist: earthquakes}
- ask: What is the {}?
  facts: {largest ocean: Pacific, highest mountain: Everest, largest continent: Asia, largest country by area: Russia,
    largest hot desert: Sahara, fastest land animal: cheetah, largest animal: whale, hardest natural mineral: diamond,
    largest organ of the body: skin, first month of the year: January, coldest continent: Antarctica,
    largest island: Greenland}
- ask: How do you say "{}" in Spanish?
  facts: {hello: hola, thank you: gracias, water: agua, house: casa, dog: perro, friend: amigo, cat: gato, book: libro}
- ask: In which year did {}?
  facts: {the Second World War end: "1945", the First World War begin: "1914", people first land on the Moon: "1969",
    Columbus reach America: "1492", the Berlin Wall fall: "1989", the French Revolution begin: "1789",
    the Titanic sink: "1912", the United States declare independence: "1776"}
