# Facts that a very small model knows. Each is [subject, right answer, wrong answer].
# `ask` is the open question, and `check` asks whether one answer is right.
- ask: What is the capital of {subject}?
  check: Is {answer} the capital of {subject}?
  facts:
    - [France, Paris, Rome]
    - [Italy, Rome, Madrid]
    - [Spain, Madrid, Berlin]
    - [Germany, Berlin, Vienna]
    - [Japan, Tokyo, Beijing]
    - [China, Beijing, Tokyo]
    - [England, London, Dublin]
    - [Russia, Moscow, Athens]
    - [Egypt, Cairo, London]
    - [Greece, Athens, Cairo]
    - [Ireland, Dublin, Paris]
    - [Austria, Vienna, Moscow]
    - [Canada, Ottawa, Seoul]
    - [South Korea, Seoul, Ottawa]
    - [the Netherlands, Amsterdam, Prague]
    - [the Czech Republic, Prague, Amsterdam]
- ask: In which country is {subject}?
  check: Is {subject} in {answer}?
  facts:
    - [the Eiffel Tower, France, Brazil]
    - [the Colosseum, Italy, Canada]
    - [the Taj Mahal, India, Spain]
    - [the Great Wall, China, France]
    - [Mount Fuji, Japan, Egypt]
    - [the Sydney Opera House, Australia, Germany]
    - [the Sphinx, Egypt, Japan]
    - [Barcelona, Spain, India]
    - [Munich, Germany, China]
    - [Toronto, Canada, Italy]
    - [Rio de Janeiro, Brazil, Russia]
    - [the Kremlin, Russia, Australia]
    - [the Parthenon, Greece, Mexico]
    - [Cancun, Mexico, Greece]
- ask: What is the main language of {subject}?
  check: Is {answer} the main language of {subject}?
  facts:
    - [Brazil, Portuguese, German]
    - [Mexico, Spanish, Russian]
    - [Austria, German, Arabic]
    - [Australia, English, Italian]
    - [Saudi Arabia, Arabic, French]
    - [Italy, Italian, Japanese]
    - [Japan, Japanese, Spanish]
    - [Russia, Russian, English]
    - [France, French, Portuguese]
    - [Colombia, Spanish, Greek]
- ask: What color is {subject}?
  check: Is {subject} {answer}?
  facts:
    - [fresh grass, green, purple]
    - [a ripe banana, yellow, blue]
    - [snow, white, red]
    - [coal, black, pink]
    - [a ripe strawberry, red, blue]
    - [a clear daytime sky, blue, green]
    - [a carrot, orange, blue]
    - [milk, white, black]
    - [an emerald, green, red]
    - [a ruby, red, green]
    - [a crow, black, yellow]
    - [a sunflower, yellow, purple]
- ask: Which word means the opposite of "{subject}"?
  check: Does "{answer}" mean the opposite of "{subject}"?
  facts:
    - [hot, cold, tall]
    - [up, down, wet]
    - [big, small, late]
    - [fast, slow, green]
    - [happy, sad, round]
    - [wet, dry, rich]
    - [rich, poor, cold]
    - [strong, weak, open]
    - [full, empty, fast]
    - [good, bad, long]
    - [long, short, sweet]
    - [high, low, clean]
    - [day, night, stone]
    - [clean, dirty, young]
- ask: Who wrote {subject}?
  check: Did {answer} write {subject}?
  facts:
    - [Hamlet, Shakespeare, Dickens]
    - [Oliver Twist, Dickens, Homer]
    - [Pride and Prejudice, Austen, Orwell]
    - [Animal Farm, Orwell, Austen]
    - [the Odyssey, Homer, Tolkien]
    - [The Hobbit, Tolkien, Tolstoy]
    - [War and Peace, Tolstoy, Twain]
    - [Tom Sawyer, Twain, Shakespeare]
    - [Harry Potter, Rowling, Darwin]
    - [On the Origin of Species, Darwin, Rowling]
- ask: Which planet is {subject}?
  check: Is {answer} {subject}?
  facts:
    - [the largest in our solar system, Jupiter, Mars]
    - [the closest to the Sun, Mercury, Neptune]
    - [known as the red planet, Mars, Saturn]
    - [famous for its rings, Saturn, Venus]
    - [home to humans, Earth, Jupiter]
    - [the farthest from the Sun, Neptune, Mercury]
- ask: Which organ do people use to {subject}?
  check: Do people use the {answer} to {subject}?
  facts:
    - [pump blood, heart, stomach]
    - [think, brain, liver]
    - [breathe, lungs, kidneys]
    - [see, eyes, ears]
    - [hear, ears, eyes]
    - [smell, nose, heart]
    - [taste, tongue, lungs]
    - [digest food, stomach, nose]
- ask: Which day comes right after {subject}?
  check: Does {answer} come right after {subject}?
  facts:
    - [Monday, Tuesday, Saturday]
    - [Tuesday, Wednesday, Sunday]
    - [Wednesday, Thursday, Monday]
    - [Thursday, Friday, Tuesday]
    - [Friday, Saturday, Wednesday]
    - [Saturday, Sunday, Thursday]
- ask: Which animal {subject}?
  check: Is the {answer} the animal that {subject}?
  facts:
    - [barks, dog, cow]
    - [meows, cat, pig]
    - [has a trunk, elephant, mouse]
    - [has a very long neck, giraffe, frog]
