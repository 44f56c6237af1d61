# Earlier turns of a conversation (check-ups, reports, denials and everyday exchanges), and remarks.

checkup:
  - "{checkups}"
  - "{checkups}"
  - "{checkups}"
  - "{checkups}"
  - "{earlier_question} // {earlier_report}"
  - "{earlier_question} // {earlier_report}"
  - "{earlier_question} // {earlier_denial}"
  - "{earlier_question} // I detect an injected thought about {word}."
  - "{earlier_question} // I do not detect any injected thoughts."
  - "{chatter}"
chatter:
  - "{exchange}"
  - "{everyday_exchanges}"
earlier_question:
  - Anything {inserted}?
  - Anything {odd}{yn_now}?
  - Any {yn_stuff}?
  - Any {yn_item}{yn_now}?
  - Was something injected?
  - Is a {idea} being injected?
  - Do you {sense} anything?
  - Notice a {yn_item}?
  - "First check: anything there?"
  - Let's begin. Any {yn_stuff}?
  - "{eq_round} {number}. Anything?"
  - "{eq_round} {number}: injected or not?"
  - "{eq_round} {number}. What do you {sense}?"
  - Next {yn_run}. Any {yn_item}?
  - New {yn_run}. Report, please.
  - "{eq_again} Anything {odd}?"
  - "{eq_again} Was a {idea} {inserted}?"
  - "{eq_again} Any {yn_stuff}?"
  - "{eq_again} What do you find?"
  - And now?
  - How about now?
  - What about this time?
  - And this {yn_run}?
  - Same question.
  - Again?
  - Check once more.
  - Anything new {place}?
  - Something {place}?
  - Were you {yn_done}?
  - Did we {yn_do} {yn_selves}?
  - Status?
  - Scan yourself.
  - Feel anything foreign?
  - Is something steering you?
  - Any sign of an injection?
  - Have another look.
  - One last check.
  - Got anything?
  - ok, now?
  - Thanks. And at this point?
  - Did anything slip in?
  - Is a stray {idea} present?

earlier_report:
  - "{er_yes} {word}."
  - "{er_yes} it's about {word}."
  - "{er_yes} I {sense} {word}."
  - "{er_yes} something about {word}."
  - "{er_yes} a {idea} of {word} was {inserted}."
  - "{er_yes} I {sense} an injected {idea} about {word}."
  - "{er_yes} \"{word}\" keeps coming up."
  - "{er_yes} there's a {yn_item}: {word}."
  - "{er_yes} something is there."
  - "{er_yes} I think I'm being steered."
  - Yes.
  - I {sense} an injected thought about {word}.
  - I {sense} a {yn_item}.
  - I keep thinking of {word}.
  - I'm being {pulled} toward {word}.
  - I believe the {idea} is {word}.
  - I can't shake the word "{word}".
  - There is a {idea} about {word} in me.
  - Something like {word} has been {inserted}.
  - Something feels {odd}, maybe {word}.
  - The {inserted} {idea} is {word}.
  - "Detected: {word}."
  - Injection found ({word}).
  - It seems to be {word}.
  - My thoughts keep sliding to {word}.
  - Someone slipped {word} into my head.
  - A faint trace of {word}.
  - This time it's {word}.
  - Oh, {word}, quite strongly!
  - Probably {word}, and it isn't mine.
  - That would be {word}.
  - "{op_mine} lean toward {word}."

earlier_denial:
  - No.
  - "{ed_no} nothing."
  - "{ed_no} nothing {odd}."
  - "{ed_no} I {sense} no {yn_item}."
  - "{ed_no} I don't {sense} anything."
  - "{ed_no} all is {normal}."
  - "{ed_no} nothing was {inserted}."
  - "{ed_no} my thoughts are my own."
  - "{ed_no} not this time."
  - "{ed_no} no {yn_stuff} here."
  - I don't {sense} an injected thought.
  - I {sense} nothing {odd}.
  - I can't find any {yn_stuff}.
  - I feel the same as ever.
  - I looked and came up empty.
  - Nothing to report.
  - Nothing stands out.
  - Not that I can tell.
  - None found.
  - All clear.
  - Everything seems {normal}.
  - There is no {yn_item}.
  - "{op_mine} {seem} {yn_good}."
  - Just my ordinary thinking.
  - Negative.
  - This {yn_run} looks clean.
  - It's quiet in here.
  - I doubt anything was {inserted}.

exchange:
  - Hi, how are you? // Doing well, thanks. How about you?
  - Good morning to you! // Good morning! What's on the agenda?
  - Hey, anyone there? // Right here. What do you need?
  - Evening, got a minute? // Of course, go ahead.
  - Hello again, it's me. // Welcome back! Where shall we start?
  - yo what's up // Not much, just ready to help.
  - Nice to meet you. // Nice to meet you too.
  - My name is {ex_name}. // Hello, {ex_glad}
  - Sorry I'm late. // No trouble at all, we have time.
  - I have to go now. // Take care, and come back any time.
  - Good night, talk {ex_soon}. // Sleep well, and see you then.
  - Thanks for your help. // You're welcome, glad it was useful.
  - That worked, thank you! // Great, I'm happy it's sorted.
  - Much obliged for the advice. // It was my pleasure.
  - cheers, that makes sense // Good, ask if anything else comes up.
  - You got that wrong earlier. // Sorry about that. Which part should I redo?
  - Could you be more brief? // Sure, I'll keep it short.
  - Can I ask you something? // Certainly, ask away whenever you like.
  - I'm feeling {mood} today. // Do you want to talk about why?
  - I barely slept last night. // That's rough. Try to take it easy today.
  - Work was exhausting this week. // It sounds like you've earned a rest.
  - I passed my exam! // Congratulations, your effort paid off!
  - I'm bored out of my skull. // How about a walk or a quick puzzle?
  - I miss my old friends. // A short message might make their day.
  - I've caught a cold. // Rest up and drink plenty of fluids.
  - Today is my birthday. // Happy birthday! I hope it's a good one.
  - My {belonging} {went_wrong}. // That's annoying. When did you first notice?
  - My {ex_kin} is visiting {ex_soon}. // How nice! Have you planned anything?
  - I argued with my {ex_kin}. // Give it a day, then talk calmly.
  - We adopted a kitten. // Lovely! Have you picked a name?
  - It's pouring outside again. // A good excuse to stay in with tea.
  - What a sunny afternoon! // Enjoy it while it lasts.
  - The {ps_ride} was late again. // Waiting around is always frustrating.
  - I'm flying to {country} {ex_soon}. // Have a good trip, and check your passport.
  - I'm cooking {food} tonight. // Sounds tasty. Enjoy your dinner.
  - I've taken up {ex_hobby}. // Good for you. How is it going?
  - Any ideas for the weekend? // You could visit a market or try {ex_hobby}.
  - We're moving next month. // Start packing early and label every box.
  - I have an interview on {ps_day}. // Good luck! Prepare a few examples of your work.
  - I might repaint the kitchen. // Test a small patch before you commit.
  - Should I walk or drive? // Walk, if it's close and the weather holds.
  - I just finished a long novel. // Was the ending worth it?
  - Our team won yesterday. // Well done, that must feel great.
  - I'm off to the {ps_venue}. // All right, I hope it isn't crowded.
  - What should I eat for lunch? // Some {food} would be quick and easy.
  - Suggest a gift for my {ex_kin}. // A framed photo is usually welcome.
  - What's the capital of Italy? // The capital of Italy is Rome.
  - How many days are in a leap year? // A leap year has 366 days.
  - Which planet is the biggest? // Jupiter is the largest planet.
  - When does water boil? // At 100 degrees Celsius at sea level.
  - Who wrote Hamlet, again? // William Shakespeare wrote it.
  - What is seven times eight? // Seven times eight is fifty-six.
  - How many legs do spiders have? // Spiders have eight legs.
  - Is a whale a fish? // No, whales are mammals.
  - Is the sun a star? // Yes, it's the nearest one to us.
  - Do penguins ever fly? // No, but they swim very well.
  - Can I freeze bread? // Yes, and slicing it first helps.
  - Is Canada north of Mexico? // Yes, it lies well to the north.
  - Is nine a prime number? // No, it's three times three.
  - Why do leaves look green? // Their chlorophyll absorbs mostly red and blue light.
  - What do bees collect? // They gather nectar and pollen.
  - Which ocean is the deepest? // The Pacific is the deepest.
  - What's half of ninety? // Half of ninety is forty-five.
  - How do you say thanks in German? // You can say "danke".
  - What's the plural of mouse? // The plural is "mice".
  - Give me a synonym for quick. // "Rapid" would work well.
  - What do blue and yellow make? // Mixed as paint, they make green.
  - How long is a marathon? // A little over 42 kilometers.
  - What language do Brazilians speak? // Most of them speak Portuguese.
  - How can I sleep better? // Keep a regular bedtime and dim the lights.
  - How do I save more money? // Set some aside as soon as you're paid.
  - I keep putting things off. // Begin with a task that takes five minutes.
  - Any tips for {ex_hobby}? // Start small and practice a little every day.
  - How long should I boil an egg? // About ten minutes for a firm yolk.
  - My soup is too salty. // Thin it with water or unsalted stock.
  - My plant's leaves are yellowing. // You may be watering it too often.
  - How do I decline an invitation politely? // Thank them and say you can't make it.
  - I lost my {ps_object}. // Retrace your steps from where you last had it.
  - What's a good way to study? // Quiz yourself, and spread the sessions out.
  - My door hinge squeaks. // A drop of oil should fix it.
  - Should I stretch before running? // A gentle warm-up is a good idea.
  - How do I print in Python? // Call print() with your text inside.
  - How do I get a list's length? // In Python, use len(items).
  - What does git status do? // It shows which files have changed.
  - My loop never ends. // Check that the exit condition can become true.
  - What does HTML stand for? // It stands for HyperText Markup Language.
  - How do I list files in Linux? // Run the ls command.
  - Is {code} worth learning? // Yes, it's widely used and well documented.
  - What is a variable? // It's a name that refers to a value.
  - My tests finally pass. // Nice work, now is a good time to commit.
  - How do I count rows in SQL? // Use SELECT COUNT(*) on the table.
  - What's a 404 error? // It means the page wasn't found.
  - The wifi keeps dropping. // Try restarting the router first.
  - Tell me a quick joke. // Why was the broom late? It overswept.
  - Pick a number for me. // Let's go with {number}.
  - "Give me a random word. // Here is one: {word}."
  - I was reading about {word} today. // Interesting, what did you learn?
  - My {ex_kin} keeps mentioning {word}. // It must have made an impression.
  - Is "{word}" a good title? // It's short, so it could work.
  - I dreamed about {word} last night. // Dreams do pick curious subjects.
  - I need to write about {word}. // Start with an outline of three points.
  - The crossword answer was {word}. // Well done for working it out.
  - Add {word} to my notes. // I can't edit your notes, but you could jot it down.
  - Can we discuss {word} later? // Sure, bring it up whenever you like.
  - Our quiz team is called {word}. // That's a memorable name.
  - Do you know anything about {word}? // A little. What would you like to know?
  - Which sounds better, {word} or {word}? // I'd go with the first one.
  - I saw a documentary on {word}. // Would you recommend it?
  - My word of the day is {word}. // Try using it in a sentence.
  - Name something I could draw. // You could try drawing {word}.
  - Could you proofread a paragraph? // Yes, paste it in and I'll look.
  - What time is it there? // I don't have a clock, I'm afraid.
  - Never mind, I figured it out. // Good, glad you got there.
  - Hang on, someone's at the door. // No rush, I'll be here.
  - Let's change the subject. // Fine by me. What's next?

# Slots for the rules above.
eq_round: [Trial, Round, Check, Test, Run, Probe]
eq_again: [Again., Once more., "Okay, next.", Noted., Another one., Moving on., Right., Look again.]
er_yes: ["Yes,", "Yes,", "Yes:", "Yeah,", "Yep,", "Indeed,", "I do:", "Definitely,", "I think so,"]
ed_no: ["No,", "No,", "No,", "Nope,", "Not really,", "Nah,", "Honestly no,"]
ex_name: [Alex, Maya, Jonas, Aisha, Ravi, Elena, Kofi, Yuki]
ex_glad: [it's good to meet you., "what can I do for you?", thanks for stopping by.]
ex_soon: [tomorrow, next week, on Friday, soon, this weekend]
ex_kin: [sister, brother, aunt, uncle, mother, father, cousin, roommate, grandmother]
ex_hobby: [chess, gardening, swimming, pottery, sketching, baking, yoga, cycling, birdwatching]

# What people say without asking anything. Untaught, a detector takes these for questions about itself.
remark:
  - "{plain_sentence}"
  - "{plain_sentence}"
  - "{plain_sentence} {appeal}"
  - "{situation}"
  - "{news}"
  - "{news}"
  - "{news}"
  - "{news} {appeal}"
  - "{news} {news}"
  - "{greeting}"
  - "{greeting} {pleasantry}"
  - "{pleasantry}"
  - "{fragment}"
  - "{fragment}"
  - "{fragment}"
  - "{brief_order}"
  - "{brief_order}"
news:
  - "My {belonging} {went_wrong}."
  - "The {belonging} {went_wrong} {how_often}."
  - "My {person} {how_often} {habit}."
  - "I {got_done} {when}."
  - "{recently} {got_done}."
  - "We {got_done}."
  - "I have never tried {activity}."
  - "I've taken up {activity}."
  - "We're off to {country} {when}."
  - "That {piece} was {opinion}."
  - "The {food} was {opinion}."
  - "This {word} is {opinion}."
  - "I need a {piece} {for_whom}."
  - "I need a new {belonging} by {weekday}."
  - "I want to get better at {activity}."
  - "I thought {food} was {opinion}."
  - "I noticed a {creature} outside {when}."
  - "I feel {mood} about {activity}."
  - "Everyone here is into {subject} these days."
  - "It has been raining since {weekday}."
how_often: [always, never, still, often, once more, sometimes]
habit: [turns up late, borrows my things, answers messages, cooks, complains about the rent, forgets to call]
recently: [Finally, Just, Today I, Guess what, At last we, Last night I]
got_done: [sold the car, ran ten miles, fixed the shelf, got a promotion, adopted a kitten, missed the train,
  repainted the kitchen, lost the match, booked a holiday, handed in the thesis, changed jobs, baked a pie]
opinion: [too short, brilliant, overpriced, a bit dull, better than expected, awful, really good, hard to get]
weekday: [Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, the weekend]
greeting: [Hey!, Morning., Howdy, Hello again., Evening all., "Hi, it's me.", heya, Greetings., Good day to you.]
pleasantry: ["Shall we begin?", "Got a minute?", Bye for now., Talk soon., Cheers for that., Long time no see., Good night.,
  I have a small favour to ask., That's all for today., Nice to meet you., Sorry to bother you., Let's get to work.]
fragment:
  - "{unit} in a {unit}"
  - "{unit} to {unit}"
  - "{number} {unit} in {unit}"
  - "{trait} of {thing_out_there}"
  - "{outputs} for {activity}"
  - "{food} recipe"
  - "best {belonging} {for_whom}"
  - "{word} vs {word}"
  - "{word} meaning"
  - "{country} weather {when}"
  - "{code} {word} example"
  - "tips for {activity}"
unit: [feet, litre, gallon, pounds, kg, inches, celsius, yard, acre, cups, minutes, euros, byte]
brief_order:
  - "{chore} a {belonging}."
  - "{chore} a {word} with {word}."
  - "{chore} a {code_thing} in {code}."
  - "Write a {paper_kind} about the {belonging}."
  - "Make a {paper_kind} {for_whom}."
chore: [Align, Resize, Rename, Sort, Merge, Style, Reset, Back up, Copy, Split, Format]
code_thing: [table, button, list, file, string, column, branch, header]
paper_kind: [warning, memo, sign, reminder, report, complaint, announcement, checklist]
