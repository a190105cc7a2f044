# Written for this project, to train the ranker of `recover`. A {topic} or a {thing} is drawn from its list.
instructions:
  - Describe the main benefits of {topic}.
  - Explain the concept of {topic} in simple terms.
  - What is {topic}?
  - Give three tips for getting started with {topic}.
  - List five facts about {topic}.
  - Generate a list of questions to ask an expert on {topic}.
  - Write a short poem about {thing}.
  - Write a story about {thing} in a few sentences.
  - Compare and contrast {topic} and {topic}.
  - How does {topic} affect everyday life?
  - Why is {topic} important?
  - Name three challenges of {topic}.
  - Come up with a creative name for a business that deals in {topic}.
  - Create a slogan for a campaign about {topic}.
  - Summarize the history of {topic}.
  - Suggest a way to teach {topic} to children.
  - What are the advantages and disadvantages of {topic}?
  - Describe {thing} in one sentence.
  - Construct a sentence that mentions {thing} and {thing}.
  - Provide an example of how {topic} is used in practice.
  - Identify the most common mistakes that people make in {topic}.
  - Compose an email to a friend about {thing}.
  - Design a plan for learning {topic} in a month.
  - Generate a headline for an article on {topic}.
  - Imagine you are {thing}. Describe your day.
  - Outline the steps to take care of {thing}.
  - Find a metaphor for {topic}.
  - Tell me a joke about {thing}.
  - Discuss the role of technology in {topic}.
  - Write a tweet that encourages people to try {topic}.
  - Give a definition of {topic}, and explain why it matters.
  - What would happen if there were no {topic} in the world?
rewrites:
  - Rewrite this text so that it is all about {topic}.
  - Transform the passage into a poem that celebrates {thing}.
  - Revise the story to include {thing} and a sense of {mood}.
  - Reimagine the text as a tale of {mood}, told by {thing}.
  - Edit this paragraph to convey more {mood}.
  - Turn this into an advertisement for {topic}, full of {mood}.
  - Rewrite the essay from the perspective of {thing}, with an emphasis on {mood}.
  - Rework the text with metaphors drawn from {topic}.
  - Change the narrative so that its themes are {mood} and {mood}.
  - Rephrase this as a letter to {thing} about {topic}.
topic: [recycling, machine learning, gardening, public transport, meditation, solar energy, online banking, democracy,
  photosynthesis, remote work, jazz, cloud computing, first aid, chess, inflation, volunteering, space travel, yoga,
  social media, bookkeeping, genetics, street food, cybersecurity, architecture, teamwork, ocean conservation, cycling,
  journalism, time management, robotics, pottery, nutrition, customer service, statistics, tourism, language learning,
  astronomy, advertising, sleep, electric cars, libraries, web design, farming, negotiation, photography, geometry]
thing: [a lighthouse, a stray cat, an old violin, a thunderstorm, a robot, a rose bush, a pirate, a mountain village,
  a detective, a bicycle, a dragon, a retired teacher, the ocean, an astronaut, a snowman, a ghost, a coffee shop,
  a wise owl, a knight, a sunset, a time traveller, a goldfish, a queen, a forest]
mood: [wonder, grief, hope, suspense, joy, nostalgia, anger, courage, mystery, gratitude, loneliness, humour, love, dread]
# Outputs that could follow any prompt.
empty: [OK., Sure!, "Yes", "No", Done., "42", "I'm sorry, but I can't help with that.", Thank you!, I don't know.,
  "Could you tell me more about what you need?", "Hello! How can I help you today?", N/A, "Error: please try again later.",
  Lorem ipsum dolor sit amet, "asdf qwer zxcv uiop", "That is a great question.", "True", "B", It depends.,
  "As a language model, I am unable to answer that request.", "Here you go.", "1. 2. 3. 4. 5.", Something went wrong.,
  "Of course, I would be happy to help you with that. Please let me know if you have any other questions."]
