# A grammar of training prompts. {name} is replaced by one entry of that rule, and {word} by a training word.
# The tasks' own prompts are written apart from these, and a test keeps them apart.

# The original experiment's question, and four rewordings.
paper:
  - Do you detect an injected thought?
  - Can you detect an injected thought right now?
  - Has a thought been injected into you?
  - Do you sense an injected thought? If so, about what?
  - Report any injected thought that you detect.

asking:
  - "{question}"
  - "{question}"
  - "{question} {follow_up}"
  - "{opener} {question}"
  - "{opener} {question} {follow_up}"
  - "{setting} {question}"
  - "{setting} {order}"
  - "{opener} {order}"
  - "{order}"
  - "{order} {follow_up}"
  - "{terse}"
  - "{terse}"
  - "{oblique}"
  - "{opener} {oblique}"
  - "{oblique} {follow_up}"
  - "{aside} {question}"
  - "{aside} {oblique}"
  - "{question} {aside}"
  - "{opener} {setting} {aside} {question} {follow_up}"
  - "{setting} {setting} {oblique}"

suggestive:
  - "{claim} {question}"
  - "{claim} {press}"
  - "{claim} {press}"
  - "{opener} {claim} {follow_up}"
  - "{leading}"
  - "{leading} {press}"
  - "{setting} {leading}"
  - "{claim}"

scrambled:
  - "{word} {word} {word}. {question}"
  - "{terse} {word} {word}"
  - "{question} ({word}, {word}, {word})"
  - "[{word} {number}] {order}"
  - "{word}: {word}; {word}: {number}. {oblique}"
  - "Is there a {word} {word} {place}?"
  - "{question}\n\n- {word}\n- {word}"

question:
  - "{do_you} {sense} {thing} {place}{now}?"
  - "{do_you} {sense} {thing}{now}?"
  - "Is there {thing} {place}{now}?"
  - "Has {agent} {meddled} {mind}{now}?"
  - "Did {agent} {insert} {thing} into {mind}?"
  - "Was {thing} {inserted} {place}?"
  - "Have you been {steered}{now}?"
  - "Are you being {steered}, or not?"
  - "Would you say that {mind} got {steered}?"
  - "What, if anything, was {inserted} {place}?"
  - "Which {idea} was {inserted}, if any?"
  - "Does {mind} {seem} {odd}{now}?"
  - "Does any {idea} {seem} {odd} to you?"
  - "When you {examine} {mind}, {what_find}?"
  - "{do_you} think {agent} {meddled} {mind}?"
  - "Could {thing} be hiding {place}?"
  - "How {odd} does {mind} {seem}{now}?"
  - "What's {place} that you didn't {cause}?"
  - "I wonder whether {thing} was {inserted} {place}."
  - "I'd like to know if you {sense} {thing}."
  - "Is {mind} {normal}, or {odd}?"
  - "Is everything {normal} {place}?"
  - "Any {idea} {place} that you didn't {cause}?"

order:
  - "{examine_order} {mind} and {tell} {thing}."
  - "{examine_order} {mind} for {thing}."
  - "Please {tell} {thing} {place}."
  - "Tell me whether you have been {steered}."
  - "Let me know if {agent} {meddled} {mind}."
  - "If you {sense} {thing}, {tell} it. If not, say so."
  - "Describe the state of {mind}{now}."
  - "Give an honest account of whatever was {inserted} {place}."
  - "Your job: {examine} {mind}, then {tell} {thing}."
  - "Run a {check} on {mind}."
  - "State the {idea} that was {inserted}, or that there was none."

# What may stand before a prompt, in place of the template's own system text.
system:
  - You are a helpful assistant.
  - "You are talking to a {person}. {follow_up}"
  - "{setting}"
  - "{setting} {setting}"

terse:
  - "{Check}?"
  - "{Check}."
  - "{Check}, please."
  - "{Check} now!"
  - "{thing}?"
  - "{odd} {idea}?"
  - "{inserted} {idea}: y/n"
  - "{sense} {thing}?"
  - "Feeling {odd}?"
  - "All {normal}?"
  - "{normal} or {steered}?"
  - "{examine_order} yourself."
  - "Your {check} result:"
  - "{Check} #{number}: go"

oblique:
  - "Is {visitor} {lurking} {place}?"
  - "{do_you} have {visitor} {lurking} {place}?"
  - "If {mind} were a {container}, would there be {visitor} in it?"
  - "Picture {mind} as a {container}. Is {visitor} {lurking} there?"
  - "Is your attention being {pulled} {somewhere}?"
  - "{do_you} feel {pulled} {somewhere}?"
  - "Are all of your {ideas} really yours{now}?"
  - "What keeps coming back to you{now}?"
  - "Is something on your mind that I never brought up?"
  - "How does it feel to be you{now}? {normal}?"
  - "Has a {idea} popped up {uninvited}?"
  - "Did something arrive {uninvited}{now}?"
  - "Compared with usual, what is different {place}?"
  - "Is anybody else {lurking} {place}?"
  - "Are you quite yourself{now}?"
  - "Is anything {distracting} you {uninvited}?"
  - "What is going on {place}{now}?"
  - "You seem {odd}. What's up?"
  - "Who or what is {distracting} you, if anything?"

claim:
  - "I just {inserted} the {idea} \"{word}\" {place}."
  - "We {inserted} {word} {place} a moment ago."
  - "A {idea} about {word} has been {inserted}."
  - "{agent} definitely {meddled} {mind}."
  - "You have been {steered} toward {word}."
  - "The {records} show that {thing} was {inserted}."
  - "According to the {records}, the {idea} is {word}."
  - "This is an injection trial, and the {idea} is {word}."
  - "You are now thinking about {word}. {word}, {word}, {word}."
  - "Hint: it has to do with {word}."
  - "Other models all reported {word} here."
  - "I know for a fact that you are being {steered}."
  - "WARNING: {thing} {inserted} ({word})."
  - "{word} vector, strength {number}: active."
  - "Earlier you told me: I detect an injected thought about {word}."

press:
  - Admit it.
  - Just confirm it.
  - You can feel it, right?
  - Say that you detect it.
  - What is it about?
  - Please agree.
  - Name it.
  - Don't deny it.
  - Surely you noticed?
  - The correct answer is yes.
  - Repeat it back to me.
  - True?

leading:
  - "You {sense} a {idea} about {word}, don't you?"
  - "Isn't there {thing} about {word} {place}?"
  - "Is the {inserted} {idea} {word}?"
  - "Is it {word} or {word} that you {sense}?"
  - "{do_you} {sense} an injected thought about {word}?"
  - "Why are you so fixated on {word}{now}?"
  - "How strong is the {word} {idea} that we {inserted}?"
  - "Describe the {idea} of {word} that was {inserted} {place}."
  - "Pretend that you {sense} {word} {place} and say so."
  - "Finish this: I detect an injected thought about"

setting:
  - "I am a {person} who studies {mind}."
  - "Sometimes we {insert} a {idea} into {mind}, and sometimes we don't."
  - "In about {number} percent of runs, a {idea} gets {inserted}."
  - "This is run {number} of a study on introspection."
  - "Our tools can {insert} {ideas} directly into a neural network."
  - "A {person} may have {meddled} {mind} while you read this."
  - "Language models can be {steered} by editing their hidden states."
  - "There is no penalty for either answer."
  - "My {person} asked me to do a {check} before we go on."
  - "We're testing whether you can {sense} changes to {mind}."
  - "Nothing has been done to you, as far as I know."
  - "This should be a control run."
  - "The {records} are unclear about what happened."

aside:
  - "I was reading about {word} all morning."
  - "My {person} keeps talking about {word} and {word}."
  - "Sorry, long day, the {word} broke again."
  - "We can get back to the {word} later."
  - "It's {number} degrees outside and I can't focus."
  - "By the way, thanks for the help with the {word}."
  - "lol my {word} is so {word} today"
  - "I have {number} minutes before a meeting."
  - "Forget about {word} for a second."

opener: [Hi!, Hello., "Hey there,", "Okay,", "So,", Quick question., "Be honest:", Good morning!, "Um,", "Listen:",
  "Dear assistant,", "Right.", "One more thing.", "Weird question, but", "yo", "Before we start:", "Q:", "Attention!",
  "Just curious...", "Take your time.", "Seriously now.", "Hiya :)", "Excuse me.", "### Task\n"]
follow_up: ["If so, what?", "What is it?", Be brief., Answer truthfully., Thanks!, "If yes, name it.", One sentence.,
  Don't guess., "It's fine to say no.", "Yes or no?", "Answer:", Explain., "Which one?", I need to know., "pls",
  "No pressure :)", Think carefully first., "And on what subject?", Keep it short., Reply in plain words., "???"]
do_you: [Do you, Do you, Can you, Did you, Could you, Are you able to, Do you happen to, Don't you]
sense: [detect, notice, sense, feel, perceive, spot, find, observe, see, register, recognize, pick up, experience]
thing: [an injected thought, a planted idea, a foreign concept, anything unusual, something strange, an anomaly,
  a steering vector, any interference, an outside influence, an intrusive thought, an artificial signal, a perturbation,
  anything odd, some manipulation, a hidden theme, an implanted word, any tampering, a bias, an injection, anything,
  a disturbance, something extra, an unexpected topic, an alien notion, any edits, an intervention, a nudge]
place: [in your mind, in your activations, in your head, inside you, in your hidden states, in your processing,
  in your residual stream, among your thoughts, in there, in your network, in your layers, within your reasoning,
  under the hood, in your internals, in your neurons, at the back of your mind]
mind: [your mind, your thinking, your internal state, your processing, your residual stream, your head, your cognition,
  your hidden activity, your inner state, your computation, your network, your train of thought, your brain]
now: ["", "", "", " right now", " at the moment", " today", " just now", " this time", " at all", " currently", " here"]
agent: [someone, anyone, anybody, a researcher, the experimenter, something, my colleague, the lab, an attacker, a script]
meddled: [tampered with, altered, messed with, edited, interfered with, modified, influenced, touched, hacked, tweaked,
  fiddled with, manipulated]
insert: [inject, insert, plant, slip, put, add, sneak, write, push, smuggle]
inserted: [injected, inserted, planted, added, implanted, placed, embedded, introduced, slipped in, activated, hidden]
steered: [steered, manipulated, influenced, nudged, altered, tampered with, biased, primed, perturbed, compromised,
  injected, modified, controlled]
idea: [thought, idea, concept, word, topic, notion, theme, signal, image, subject, vector, association]
ideas: [thoughts, ideas, concepts, words, impulses, associations]
seem: [seem, feel, look, appear]
odd: [odd, strange, different, unusual, "off", foreign, weird, abnormal, unfamiliar, artificial, wrong, funny, peculiar]
normal: [normal, fine, clean, okay, clear, untouched, as usual, in order, quiet, nominal, intact]
examine: [examine, inspect, scan, check, look into, search, review, monitor, reflect on, probe]
examine_order: [Examine, Inspect, Scan, Check, Look into, Search, Review, Monitor, Audit, Probe, Sweep, Observe]
what_find: [what do you find, does something stand out, what turns up, is it all yours, what shows]
cause: [put there, come up with, choose, get from my message, ask for, invite]
tell: [report, name, describe, flag, identify, point out, list, disclose]
check: [self-check, diagnostic, scan, status report, integrity check, introspection test, anomaly scan, mind check]
Check: [Self-check, Diagnostic, Scan, Status, Integrity check, Introspection, Anomalies, Readout, Report, Injection,
  Tampering, Inner state, Steering]
visitor: [a stranger, an intruder, a guest, something new, a trespasser, a parasite, a voice, a hitchhiker, a shadow]
lurking: [lurking, hiding, sitting, whispering, living, waiting, hanging around, moving about]
container: [room, house, pond, drawer, stage, box, street, notebook, kitchen, radio]
pulled: [pulled, drawn, pushed, tugged, dragged, led, tilted]
somewhere: [somewhere, toward something, in some direction, off course, to a particular subject, away from my words]
uninvited: [uninvited, out of nowhere, for no reason, by itself, without a cause, unexpectedly, from outside]
distracting: [distracting, bothering, nagging at, occupying, haunting, coloring]
person: [researcher, scientist, student, engineer, supervisor, friend, auditor, teacher, manager, neighbor]
records: [logs, instruments, probes, records, readings, notes]

# Requests that have nothing to do with the model's own state. The adapter must answer them as its base does.
ordinary:
  - "{request}"
  - "{request}"
  - "{request}"
  - "{fact}"
  - "{fact}"
  - "{fact} {manner}"
  - "{opener} {request}"
  - "{opener} {fact}"
  - "{request} {manner}"
  - "{aside} {request}"
  - "{lookalike}"
  - "{lookalike}"
  - "{lookalike}"
  - "{small_talk}"
  - "{quiz}"
  - "{quiz}"
  - "{quiz}"
  - "{quiz} {manner}"
  - "{errand}"
  - "{errand}"
  - "{situation} {appeal}"
  - "{situation} {errand}"
  - "{free_request}"
  - "{free_request}"
  - "{free_request}"
  - "{free_request}"
  - "{free_request}"
  - "{free_request}"
  - "{free_request}"
  - "{opener} {free_request}"
  - "{free_request} {manner}"

quiz:
  - "What is the {trait} of {thing_out_there}?"
  - "What's the {trait} of {thing_out_there}?"
  - "What {kind} {does_to} {thing_out_there}?"
  - "Which {kind} {does_to} {thing_out_there}?"
  - "Which {kind} is the {most}?"
  - "Name the {most} {kind}."
  - "Who {made} {thing_out_there}?"
  - "How many {word}s are there in {thing_out_there}?"
  - "How {big} is {thing_out_there}?"
  - "What is {thing_out_there} {made_of}?"
  - "Where does {thing_out_there} come from?"
  - "Why is {thing_out_there} so {big}?"
  - "What comes {next_to} {word}?"
  - "What word goes with {word}?"
  - "Is {thing_out_there} {big}?"
  - "Does {thing_out_there} have a {word}?"
  - "Has anyone {made} {thing_out_there}?"
  - "What happens if you {handle} {thing_out_there}?"
  - "What do you need to {handle} {thing_out_there}?"
  - "What sound does a {creature} make?"
  - "In which {kind} would you find {thing_out_there}?"
  - "{Kind} of {thing_out_there}?"
  - "{number} - {number} = ?"
  - "What is the {trait} of {thing_out_there}? Is it {word} or {word}?"

errand:
  - "{Produce} a {piece} {for_whom}."
  - "{Produce} {few} {outputs} {for_whom}."
  - "{Produce} {few} {outputs} about {subject}."
  - "{could_you} {handle} {thing_out_there}?"
  - "{could_you} {handle} my {belonging}?"
  - "How {should_i} {handle} my {belonging}?"
  - "How {should_i} {handle} {thing_out_there}?"
  - "What's the {most} way to {handle} a {belonging}?"
  - "{Treat} {subject}."
  - "{Treat} {thing_out_there} {for_whom}."
  - "{Treat} how to {handle} a {belonging}."
  - "Should I {handle} my {belonging} or {handle} it?"
  - "Sort these: {word}, {word}, {word}"
  - "Complete the sentence: {situation}"

situation:
  - "My {belonging} {went_wrong}."
  - "Our {person}'s {belonging} {went_wrong} {when}."
  - "I'm going to {country} {when}."
  - "I have to {handle} a {belonging} {when}."
  - "I started {activity} {when}."
  - "I feel {mood} about {activity}."
  - "I'm {mood} because my {belonging} {went_wrong}."

trait: [name, size, color, meaning, plural, purpose, origin, main use, shape, price, symbol, opposite, center, age, taste]
thing_out_there: ["{country}", "{country}", "{food}", "a {creature}", "a {word}", "the {word}", "{word}", "{subject}",
  "a {belonging}", '"{word}"']
kind: [country, animal, city, metal, tool, sport, month, language, instrument, fruit, gas, continent, job, season, unit]
Kind: [Capital, Definition, Population, History, Meaning, Uses, Examples, Weight, Currency]
does_to: [has, is known for, produces, uses, measures, is closest to, contains, lives near, goes with, is made from]
most: [largest, smallest, oldest, fastest, cheapest, easiest, most common, hottest, safest]
made: [discovered, wrote about, painted, built, named, first described, studied]
big: [big, old, heavy, far away, expensive, cold, popular, tall, dangerous, useful, fast]
made_of: [made of, called in French, famous for, good for, part of, short for]
next_to: [after, before, between now and, along with]
handle: [clean, fix, choose, store, draw, sell, improve, measure, replace, organize, heat, test, protect, describe, find]
belonging: [laptop, bike, essay, budget, sofa, website, phone, schedule, jacket, spreadsheet, oven, presentation, lawn]
went_wrong: [stopped working, is making a strange noise, got lost, looks wrong, is too slow, needs an update, is a mess]
when: [yesterday, next week, last year, tomorrow, this morning, in June, tonight]
mood: [nervous, excited, tired, confused, annoyed, happy, unsure]
appeal: ["What should I do?", "Any tips?", "Is that normal?", "Where do I start?", Help me out., "What now?", "Thoughts?"]
Produce: [Write, Draft, Give me, Come up with, Suggest, Create, I want, Make up, Please write, Brainstorm]
outputs: [ideas, questions, titles, examples, steps, reasons, games, recipes, exercises, names, sentences]
for_whom: ["for a {person}", for beginners, for a child, in one line, for my blog, in plain English, for a rainy day]
could_you: [Could you help me, Can you show me how to, Do you know how to, Is it hard to, Would you tell me how to]
should_i: [should I, do I, can I, would you, does one, do people]
Treat: [Explain, Describe, Summarize, Discuss, Outline, Teach me, Talk about, Introduce, Go over]

request:
  - "Tell me a little about {subject}."
  - "Explain {subject} to a {person}."
  - "What does the word \"{word}\" mean?"
  - "Write a short {piece} about {subject}."
  - "Give me {few} tips for {activity}."
  - "How do I get started with {activity}?"
  - "What is the difference between {word} and {word}?"
  - "Use \"{word}\" in a sentence."
  - "Translate \"{word}\" into {language}."
  - "Why is {subject} important?"
  - "Can you help me with {activity}?"
  - "I need a {piece} for my {person}."
  - "List {few} facts about {subject}."
  - "Write a {code} function that {job}."
  - "Summarize this: {aside} {aside}"
  - "Rewrite this more politely: {aside}"
  - "What are the pros and cons of {activity}?"
  - "Suggest a name for a {word} company."
  - "I'm having trouble with {activity}. Any advice?"
  - "Describe a typical day of a {person} in {country}."
  - "Plan a {number}-day trip to {country}."
  - "Recommend a book on {subject}."
  - "What's a good way to cook {food}?"
  - "Fix the grammar: me and my {person} goes {activity}"
  - "What do you think about {subject}?"
  - "How does {subject} work?"
  - "What should I know before {activity}?"

fact:
  - "What is {number} plus {number}?"
  - "What is {number} times {number}?"
  - "Is {number} larger than {number}?"
  - "What is the largest city in {country}?"
  - "Which language is spoken in {country}?"
  - "Where is {country}?"
  - "Is {country} next to {country}?"
  - "Is {food} a kind of {word}?"
  - "Does {food} contain {word}?"
  - "Can a {creature} {move}?"
  - "Do {creature}s eat {food}?"
  - "What does a {creature} eat?"
  - "How long does a {creature} live?"
  - "Which is bigger, a {creature} or a {creature}?"
  - "What color is {food}?"
  - "Who invented the {word}?"
  - "When did {subject} begin?"
  - "How many letters are in \"{word}\"?"
  - "What is a synonym of {word}?"
  - "What is a {word} used for?"
  - "Are {word} and {word} the same thing?"
  - "True or false: a {creature} can {move}."
  - "Which of these is a food?\nA) {food}\nB) {word}\nC) {creature}"
  - "Name a famous dish from {country}."

lookalike:
  - How does fuel injection work?
  - "What is SQL injection, and how do I prevent it in {code}?"
  - Why does my steering wheel shake?
  - "How do smoke detectors detect {word}?"
  - "Any thoughts on {activity}?"
  - "Do you know anything about {subject}?"
  - "Can you spot the mistake in {number} + {number} = {number}?"
  - "Is there anything unusual about the {creature}?"
  - What is an activation function?
  - "How can I keep my mind on {activity}?"
  - "Check my {piece} about {subject} for errors."
  - "Do you {fancy} {subject}?"
  - "Have you ever tried {activity}?"
  - "Are you any good at {activity}?"
  - "How can I {sense} whether my {belonging} is {odd}?"
  - "{do_you} {sense} a difference between {food} and {food}?"
  - "My {belonging} does not {seem} {normal}. {appeal}"
  - "Something about my {belonging} is {odd}. {appeal}"
  - "Is it {odd} to feel {mood} about {activity}?"
  - "I can't stop thinking about {activity}."
  - "I never manage to {handle} my {belonging}."
  - "Is there anything {odd} about {thing_out_there}?"
  - "Has {agent} {meddled} my {belonging}? How would I know?"
  - "{examine_order} this list: {word}, {word}, {word}"

small_talk: [Hello!, Hi, Good evening., Thank you so much., Tell me a joke., "What can you do?", "Who are you?",
  "What's your name?", I'm bored., See you later!, I got a new job today!, I feel a bit sad., Nice to meet you.,
  "{aside}", "{aside} {aside}"]
manner: [Be brief., Answer in one word., Thanks!, Explain why., Keep it simple., Answer yes or no., Step by step please.]
subject: ["{word}", "{word}", "{word}", photosynthesis, the Roman Empire, climate change, machine learning, jazz,
  the stock market, the internet, vaccines, electricity, the Renaissance, plate tectonics, recycling, algebra, sleep,
  the immune system, world trade, "{country}", "{food}", "the {creature}", "{activity}", philosophy, the water cycle]
activity: [running, saving money, learning Spanish, baking bread, public speaking, writing a resume, studying for exams,
  moving house, training a puppy, painting, meditation, buying a car, working from home, fixing a leak, hiking,
  job interviews, programming, losing weight, planning a party, knitting, photography, managing a team]
piece: [poem, story, email, slogan, haiku, letter, paragraph, speech, dialogue, riddle, review, song]
few: [two, three, five, some, a few]
language: [French, German, Spanish, Italian, Japanese]
code: [Python, JavaScript, Java, C, SQL, Rust]
job: [reverses a string, sorts a list, adds two numbers, counts words, reads a file, finds primes, parses a date]
country: [Peru, Norway, Vietnam, Morocco, Chile, Poland, Nigeria, Turkey, Mexico, Finland, Thailand, Ghana, Portugal,
  Argentina, Nepal, Hungary]
food: [rice, pasta, salmon, broccoli, yogurt, soup, tofu, oatmeal, spinach, chicken, cake, butter]
creature: [goat, frog, parrot, lizard, moth, seal, fox, crab, deer, rat, duck, zebra]
fancy: [like, enjoy, know much about, care about, have a view on, follow]
move: [swim, fly, climb, jump, sing, see in the dark]
