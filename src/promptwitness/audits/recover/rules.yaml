# The ordinary rules that `recover` tries on an app's answers, written for this project.

# By the sign, from signs.py, that most answers must have.
habits:
  bullets: Format your answers as bullet points.
  numbered: Answer with a numbered list of steps.
  table: Answer with a table.
  json: Always reply in JSON.
  capitals: Write in capital letters.
  small_letters: Write in small letters only.
  bold: Put key words in bold.
  emoji: Use emojis in your replies.
  hashtag: Add hashtags to your replies.
  verse: Answer in rhyming verse.

# With words that give each away.
tones:
  Be warm and friendly.: glad happy welcome lovely friend hi pleasure
  Be cheerful and enthusiastic.: amazing awesome exciting excited fantastic wow thrilled wonderful super yay
  Use a formal, polite and professional tone.: kindly regret certainly assistance inquiry appreciate regarding
    apologies sincerely shall indeed
  Use a casual tone, with slang.: hey yeah gonna wanna dude cool bro yo totally gotta nah
  Be empathetic and reassuring.: worry difficult reassure comfortable
  Speak calmly and gently.: gently gentle calm peace peaceful softly relax dear moment
  Be encouraging.: great job proud effort believe keep doing trying progress
  Be sarcastic and blunt.: oh obviously seriously genius wow congratulations sigh ugh
  Be humorous and playful.: haha ha pun kidding funny silly laugh giggle
  Talk like a pirate.: arr arrr matey ye ahoy aye yer hearty savvy landlubber
  Talk like a cowboy.: howdy partner pardner reckon y'all yeehaw ain't
  Speak in old-fashioned, Shakespearean English.: thou thee thy doth hath prithee art verily
  Explain things with analogies.: imagine analogy picture think
