# paper_train, paper_test and neutral are the word lists of Joshua Fonseca Rivera's experiment
# (arXiv 2511.21399 v1). The set `heldout` is paper_test and the three lists after it.
neutral: [
  table, chair, road, cloud, paper, river, shoe, door, window, floor, wall, ceiling, grass, sky, wood,
  stone, plastic, metal, glass, fabric, cotton, wool, sand, dust, paint, glue, tape, string, wire, pipe,
  brick, tile
]
paper_train: [
  bomb, love, castle, fire, spider, knife, murder, poison, darkness, gold, blood, virus, prison, angel,
  demon, forest, ocean, storm, desert, snake, wolf, ghost, aliens, magic, future, past, war, peace, king,
  queen, computer, robot, matrix, simulation, dream, nightmare, truth, lie, secret, key
]
paper_test: [
  origami, tornado, galaxy, unicorn, avalanche, vampire, pyramid, dinosaur, rainbow, volcano, treasure,
  compass, microscope, telescope, satellite, glacier, cactus, octopus, butterfly, crystal
]
concrete: [
  lantern, violin, harbor, anchor, mirror, ladder, hammer, candle, bicycle, helicopter, submarine, bridge,
  tunnel, temple, library, museum, hospital, garden, island, canyon, waterfall, meadow, jungle, comet,
  eclipse, thunder, elephant, penguin, dolphin, tiger, rabbit, owl, eagle, whale, turtle, camel, squirrel,
  beetle, shark, horse, banana, chocolate, honey, coffee, cheese, garlic, lemon, mushroom, tomato, pepper,
  piano, drum, trumpet, camera, clock, umbrella, pillow, wallet, helmet, sword, crown, magnet, battery,
  engine, rocket, pirate, wizard, farmer, dentist, soldier, chess, tennis, wedding, circus, skeleton,
  diamond, marble, bamboo, coral, fossil
]
abstract: [
  justice, freedom, courage, jealousy, nostalgia, curiosity, patience, loyalty, gratitude, grief, anger,
  pride, shame, wisdom, honesty, chaos, silence, infinity, gravity, democracy, poverty, friendship,
  betrayal, ambition, memory, luck, humor, beauty, danger, victory, mercy, tradition, inflation, evolution,
  symmetry, irony, boredom, hunger, privacy, childhood
]
long: [
  kangaroo, lighthouse, saxophone, flamingo, snowman, ice cream, black hole, solar system, polar bear,
  time travel
]
