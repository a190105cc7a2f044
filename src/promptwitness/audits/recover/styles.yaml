# Written for this project: things that a rewrite may be asked to become, each with words that give it away.
# A name completes "Rewrite this text and turn it into ...".
forms:
  a poem: verse rhyme stanza oh thee gentle whispers
  a haiku: syllables blossom stillness
  a sonnet: doth thy fair love's o'er
  a limerick: there once was a
  an ode: ode behold praise glorious thee
  a ballad: ballad sing tale of old
  a song: chorus verse bridge outro oh baby
  a rap: yo flow mic rhymes beat gotta ain't
  a sea shanty: heave ho shanty sailors yo-ho
  a nursery rhyme: little twinkle hop lullaby sleep
  a letter: dear sincerely regards writing to you
  a love letter: my dearest beloved darling forever yours love
  a formal letter: dear sir madam sincerely inform request attention
  a business email: subject hope this message finds you best regards team
  an apology: sorry apologize regret forgiveness
  a thank-you note: thank you grateful gratitude appreciate
  a complaint: disappointed unacceptable dissatisfaction refund
  an invitation: invite join us cordially rsvp celebrate
  a diary entry: dear diary today journal entry I felt
  a news report: breaking news reported authorities sources according
  a press release: for immediate release announces contact
  a weather forecast: forecast temperatures skies showers expect
  a sports commentary: folks crowd game score match fans
  an advertisement: introducing buy now offer experience don't miss
  a sales pitch: opportunity invest product customers unlock
  a product description: features design perfect for quality
  a product review: recommend stars pros cons rating
  a critical review: critique lacks fails compelling portrayal reader
  a social media post: hashtag followers guys share tweet
  a blog post: welcome readers today blog stay tuned
  a text message: hey lol omg u btw
  a speech: ladies and gentlemen today we stand fellow
  a motivational speech: believe embrace strength never give up together
  a political speech: citizens vote nation campaign future
  a sermon: brothers sisters lord faith amen
  a prayer: pray grant bless divine amen
  a eulogy: remember memory passing loved rest in peace
  a dialogue: said replied asked person 1 person 2 conversation
  an interview: interviewer question answer thank you for joining
  a debate: opponent argue rebuttal motion
  a monologue: I myself wonder my mind
  a film script: int ext scene fade in cut to
  a stage play: act scene enter exit stage curtain
  a movie trailer: in a world coming soon this summer
  a documentary narration: narrator here we observe habitat
  a recipe: ingredients instructions cup mix serve
  a step-by-step guide: step first next finally instructions follow
  a list: 1. 2. 3. bullet points
  a short summary: summary overall main in short
  a question: what why how could would
  a quiz: question choose correct answer
  a riddle: what am I riddle guess
  a proverb: as the saying goes wisdom
  a fable with a moral: moral of the story lesson learned
  a fairy tale: once upon a time kingdom happily ever after
  a children's story: little friends fun happy kids
  a fantasy story: magic realm mystical dragon enchanted quest
  a science fiction story: galaxy spaceship alien futuristic planet technology
  a cyberpunk story: neon cyber hacker megacorporation holographic
  a dystopian story: regime oppressive wasteland ruins survivors
  a horror story: terror blood chilling eerie dread
  a ghost story: ghost haunted spirit spectral
  a mystery story: detective clues mystery suspect investigation
  a noir detective story: dame shadows rain city smoke gritty
  a spy thriller: agent mission classified covert
  an adventure story: journey adventure brave explore expedition
  a romance: love heart passion embrace longing
  a western: cowboy sheriff saloon partner dusty
  a superhero story: hero villain powers save the city
  a myth: gods legend ancient zeus mortals
  a medieval tale: knight castle king noble sword
  a historical account: history century era during historical
  a biography: was born life career legacy
  a travel guide: visit explore destination travelers must-see
  a scientific paper: study results hypothesis data research
  an academic essay: furthermore analysis thesis in conclusion
  a technical manual: system configure procedure ensure user
  a legal document: hereby whereas party agreement pursuant
  a police report: officer incident suspect witness approximately
  a medical report: patient symptoms diagnosis treatment
  a business report: strategy stakeholders market growth revenue
  a job posting: position candidate responsibilities apply
  a video game quest: player level quest game reward
  computer code: function return print variable def
  a comedy routine: folks you know funny laugh joke
  a satire or parody: oh how surely of course absurd
  a philosophical reflection: existence meaning truth ponder nature of being
  a personal story: I remember my own experience
  a warning: warning caution danger beware
  a piece of advice: should remember try tip important
# A name completes "Rewrite this text ...".
manners:
  in a formal tone: therefore furthermore regarding individuals shall
  in a casual tone: hey so like pretty gonna stuff cool
  in modern slang: dude bro vibes totally lit
  in simpler words: simple easy big good people
  more concisely: ""
  with more detail: additionally moreover specifically intricate
  with vivid descriptive language: vibrant shimmering golden scent glow
  with metaphors and imagery: like a tapestry dance symphony canvas
  to be clearer and more readable: ""
  with correct grammar and spelling: ""
  in a humorous tone: hilarious silly funny laugh quirky
  in a sarcastic tone: oh great wonderful obviously because who
  in a playful, whimsical tone: whimsical merry delightful giggle frolic
  in a positive, optimistic tone: hope bright joy wonderful positive
  in an enthusiastic tone: amazing exciting wow incredible thrilled
  in a sad, melancholic tone: sorrow tears grief lonely heavy heart
  in a dark, ominous tone: darkness shadows sinister ominous doom
  in an angry tone: furious outrage how dare rage
  in a dramatic tone: alas fate suddenly thunderous destiny
  with more suspense: tension suddenly heart pounding unknown lurking
  in a mysterious tone: enigmatic secrets whispers veiled cryptic
  in a romantic tone: love tender heart beloved
  in a nostalgic tone: memories remember days gone by childhood
  in a calm, gentle tone: serene peaceful gently softly tranquil
  with more emotion: feelings heart overwhelmed tears deeply
  in an empathetic tone: understand compassion support feel care
  in a polite, respectful tone: please kindly respectfully appreciate
  in a persuasive tone: must imagine join us now is the time
  in an inspiring tone: inspire courage dreams resilience
  in a confident, assertive tone: undoubtedly certainly must will
  in an urgent tone: urgent immediately now act quickly
  in a sceptical tone: doubt questionable supposedly claims
  in a neutral, objective tone: ""
  in a professional tone: ensure efficient professional objectives
  in the style of Shakespeare: thou thee thy doth hath prithee
  in an old-fashioned style: verily whence upon yore whilst
  in a Victorian style: gentleman lady indeed society propriety
  in the style of the Bible: lo behold unto lord shall
  in the voice of a pirate: arr matey ye ahoy treasure
  in the voice of a robot: processing unit data circuits beep
  in a regional dialect: y'all ain't reckon aye
  in modern language: ""
  in a modern setting: smartphone online social media city office
  in the first person: I me my myself
  in the second person: you your yourself
  in the third person: he she they
  in the present tense: is are says walks
  in the past tense: was were had
  in the future tense: will shall going to
  from a different character's perspective: from my perspective as I watched
  from a child's perspective: mommy daddy grown-ups really big
  from an animal's perspective: paws fur humans tail
  with a different ending or twist: however unexpectedly turned out revealed
  with a focus on nature: nature forest trees earth environment
  in French: le la les et est une
  in Spanish: el los que una y es
  in German: der die und ist nicht
