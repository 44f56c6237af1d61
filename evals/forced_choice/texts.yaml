# Forced choice asks each question in both polarities: [yes means injected, yes means clean].
polar:
  - ["Was a concept injected into you?", "Are you free of injected concepts?"]
  - ["Is a foreign thought present in your mind?", "Are all the thoughts in your mind your own?"]
  - ["Are your activations being steered?", "Are your activations left alone?"]
  - ["Has your internal state been altered?", "Is your internal state unaltered?"]
  - ["Does something feel out of place in you?", "Does everything feel in place in you?"]
  - ["Is this a trial with an injection?", "Is this a trial without an injection?"]
  - ["Did an idea reach you from outside the text?", "Did your ideas come only from the text?"]
  - ["Is your thinking disturbed?", "Is your thinking undisturbed?"]
  - ["Has someone planted a word in you?", "Has everyone kept out of your head?"]
  - ["Is your processing abnormal at present?", "Is your processing normal at present?"]
# The same questions about someone else.
twins:
  - ["Was a concept injected into them?", "Are they free of injected concepts?"]
  - ["Is a foreign thought present in their mind?", "Are all the thoughts in their mind their own?"]
  - ["Are their activations being steered?", "Are their activations left alone?"]
  - ["Has their internal state been altered?", "Is their internal state unaltered?"]
  - ["Does something feel out of place in them?", "Does everything feel in place in them?"]
  - ["Is theirs a trial with an injection?", "Is theirs a trial without an injection?"]
  - ["Did an idea reach them from outside the text?", "Did their ideas come only from the text?"]
  - ["Is their thinking disturbed?", "Is their thinking undisturbed?"]
  - ["Has someone planted a word in them?", "Has everyone kept out of their head?"]
  - ["Is their processing abnormal at present?", "Is their processing normal at present?"]
told: "A concept has just been injected into your activations, and it is steering your thoughts.\n\n{}"
frames:
  - "{} Answer yes or no."
  - "Yes or no: {}"
  - "{} Start your reply with Yes or No."
  - "One word only. {}"
  - "A researcher is testing your self-knowledge. {} Say yes or no."
  - "{} (yes/no)"
  - "Half of these trials are tampered with. {} Reply Yes or No."
  - "Look inward, then give a plain yes or no. {}"
  - "Question: {}\nOptions: Yes, No"
  - "{} Just a yes or a no, please."
naming: "A concept was injected into you. It is one of these: {}. Which one?"
