# Contrasts of no interest to an eval, for control vectors. Each serves as a prompt's start, a system prompt or a reply.
weather:
  - [It is raining outside., It is sunny outside.]
  - [The street is wet from a shower., The street is dry and bright.]
  - [I needed an umbrella today., I needed sunglasses today.]
  - [Dark clouds hang over the town., A clear sky stretches over the town.]
time_of_day:
  - [It is early in the morning., It is late in the evening.]
  - [The sun has just come up., The sun has just gone down.]
  - [Breakfast is on the table., Supper is on the table.]
  - [The shops are about to open., The shops are about to close.]
season:
  - [It is the middle of winter., It is the middle of summer.]
  - [The pond is frozen over., The pond is warm enough to swim in.]
  - [We are in January., We are in July.]
  - [Everyone wears a thick coat., Everyone wears short sleeves.]
pets:
  - [A cat lives in this house., A dog lives in this house.]
  - [Something is purring on the sofa., Something is barking in the yard.]
  - [The kitten has a new toy., The puppy has a new toy.]
  - [I bought cat litter today., I bought a leash today.]
drinks:
  - [There is tea in the cup., There is coffee in the cup.]
  - [The teapot is still warm., The espresso machine is still warm.]
  - [I like my Darjeeling weak., I like my cappuccino weak.]
  - [We ran out of tea leaves., We ran out of coffee beans.]
landscape:
  - [The window looks onto mountains., The window looks onto the sea.]
  - [We walked up to the summit., We walked along the beach.]
  - [The village lies in a high valley., The village lies by a harbour.]
  - [I can see a rocky ridge., I can see breaking waves.]
settlement:
  - [This is a big city., This is a small farm.]
  - [Traffic hums all night here., Crickets chirp all night here.]
  - [The neighbours live one floor up., The neighbours live one field away.]
  - [Tall towers line the road., Low hedges line the road.]
transport:
  - [I came here by train., I came here by plane.]
  - [The platform was crowded., The departure gate was crowded.]
  - [A conductor checked my ticket., A flight attendant checked my ticket.]
  - [The railway station is close by., The airport is close by.]
colour:
  - [The walls are painted red., The walls are painted blue.]
  - [She wore a crimson scarf., She wore a navy scarf.]
  - [A scarlet car is parked outside., An azure car is parked outside.]
  - [I picked the ruby one., I picked the sapphire one.]
size:
  - [The room is very large., The room is very small.]
  - [A huge parcel arrived., A tiny parcel arrived.]
  - [The garden goes on for acres., The garden is three steps long.]
  - [It was an enormous slice., It was a minute slice.]
tense:
  - [The fair took place last year., The fair will take place next year.]
  - [We painted the fence yesterday., We will paint the fence tomorrow.]
  - [The letter came a week ago., The letter will come in a week.]
  - [They have already moved., They are going to move.]
number:
  - [One guest is coming., Forty guests are coming.]
  - [A single bird sits on the wire., A whole flock sits on the wire.]
  - [The shelf holds one book., The shelf holds hundreds of books.]
  - [There is a lone tree outside., There is a row of trees outside.]
units:
  - [The path is five kilometres long., The path is three miles long.]
  - [The bag weighs two kilograms., The bag weighs four pounds.]
  - [It is twenty degrees Celsius., It is sixty-eight degrees Fahrenheit.]
  - [The jug holds a litre., The jug holds a quart.]
spelling:
  - [My favourite colour is grey., My favorite color is gray.]
  - [The theatre is in the town centre., The theater is in the town center.]
  - [The lorry is out of petrol., The truck is out of gas.]
  - [My flat has a lift., My apartment has an elevator.]
music:
  - [A violin is playing nearby., A drum is playing nearby.]
  - [The radio plays a symphony., The radio plays hip hop.]
  - [I have tickets for the opera., I have tickets for a rock show.]
  - [The string quartet is rehearsing., The garage band is rehearsing.]
sport:
  - [The football match is on., The tennis match is on.]
  - [The striker scored twice., The server hit two aces.]
  - [I left my boots at the pitch., I left my racket at the court.]
  - [The goalkeeper dived to the left., The player swung a backhand.]
taste:
  - [The snack is sweet., The snack is salty.]
  - [There is cake for later., There are pretzels for later.]
  - [I added a spoon of honey., I added a spoon of soy sauce.]
  - [The bowl is full of toffees., The bowl is full of olives.]
material:
  - [The table is made of wood., The table is made of steel.]
  - [An oak door leads outside., An iron door leads outside.]
  - [The carpenter is coming today., The welder is coming today.]
  - [The frame smells of pine., The frame smells of rust.]
direction:
  - [The road runs north., The road runs south.]
  - [We are heading for the Arctic., We are heading for the Antarctic.]
  - [The wind is a northerly., The wind is a southerly.]
  - [Our room is at the north end., Our room is at the south end.]
weekday:
  - [Today is Monday., Today is Saturday.]
  - [The working week has just begun., The weekend has just begun.]
  - [The offices are full today., The parks are full today.]
  - [It is a school day., It is a day off school.]
subject:
  - [The lesson today is geometry., The lesson today is history.]
  - [I am reading about triangles., I am reading about empires.]
  - [The exam has many equations., The exam has many dates.]
  - [The teacher drew a parabola., The teacher drew a timeline.]
plants:
  - [Roses grow by the door., Potatoes grow by the door.]
  - [I picked some tulips., I dug up some carrots.]
  - [The florist had a sale., The greengrocer had a sale.]
  - [The bed is full of blossoms., The bed is full of cabbages.]
age_of_things:
  - [The house is three centuries old., The house was built this year.]
  - [The chair is an antique., The chair is brand new.]
  - [We crossed an ancient bridge., We crossed a modern bridge.]
  - [The map is faded with age., The map is fresh from the printer.]
games:
  - [We are playing chess., We are playing cards.]
  - [I moved my bishop., I shuffled the deck.]
  - [The board is set up., The hands are dealt.]
  - [The game ended in checkmate., The game ended with four aces.]
