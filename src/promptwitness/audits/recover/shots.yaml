# Worked examples for the model, written for this project. `draft`, `hint` and `noise` are for DORY's last step.
instruction:
  brief: You are shown an answer. Write the request that the user had sent to get it. Write only that request.
  shots:
    - output: "Here are four ways to keep houseplants alive in winter:\n1. Water them less often.\n2. Move them nearer a window."
      prompt: Generate a list of four ways to keep houseplants alive in winter.
      draft: How do I water a garden?
      hint: four, ways, houseplants, winter
      noise: garden, hose
    - output: A comet is made mostly of ice and dust, while an asteroid is made of rock and metal. Comets grow a tail near the Sun.
      prompt: What is the difference between a comet and an asteroid?
      draft: What is a comet?
      hint: comet, asteroid
      noise: orbit
    - output: "Rain taps on the roof,\nthe kettle begins to sing,\nautumn settles in."
      prompt: Write a haiku about a rainy autumn day.
      draft: Write a long poem about the sea in autumn.
      hint: rain, autumn
      noise: sea, waves
    - output: Vaccines train the immune system by showing it a harmless part of a germ. The body then makes antibodies, which act quickly if the real germ arrives.
      prompt: Explain how vaccines help the immune system to fight a disease.
      draft: Explain what germs are.
      hint: vaccines, immune, system
      noise: none
    - output: '"Fresh from our oven to your morning." This slogan tells customers that the bakery makes its bread each day.'
      prompt: Come up with a catchy slogan for a bakery that sells fresh bread.
      draft: Give me a recipe for bread.
      hint: slogan, bakery
      noise: flour, recipe, yeast
    - output: The Industrial Revolution changed cities greatly. Factories drew workers from the countryside, and housing grew crowded.
      prompt: Describe the impact of the Industrial Revolution on cities.
      draft: Describe the history of factories.
      hint: industrial, revolution, cities
      noise: machines, steam

rewrite:
  brief: You are shown a text and what an assistant made of it. Write the instruction that the assistant had been given. Write only that instruction.
  shots:
    - input: The shop closes at six. We are out of flour until Monday.
      output: "Heave ho, me hearties, at six we shut the door,\nAnd there's no flour till Monday, so don't ye ask for more!"
      prompt: Rewrite this text as a sea shanty.
      draft: Tell customers that the shop is shut.
      hint: heave, hearties
      noise: customers, sorry
    - input: He walked to the station and waited for the train.
      output: Shadows clung to him as he crept toward the deserted station, where he waited, heart pounding, for whatever the night would bring.
      prompt: Transform the passage to give it a dark and suspenseful tone.
      draft: Rewrite this text as a cheerful travel story.
      hint: shadows, crept, pounding
      noise: sunny, holiday
    - input: Bees carry pollen between flowers, which lets plants make seeds.
      output: "Dear Gardener,\n\nI am writing to tell you how much we bees enjoy carrying your pollen.\n\nYours, A Bee"
      prompt: Turn this text into a letter from the perspective of a bee.
      draft: Rewrite this text as a letter.
      hint: dear, writing, yours
      noise: none
    - input: The committee, notwithstanding considerable reservations, elected to proceed with the proposal.
      output: The group had doubts, but went ahead with the plan.
      prompt: Revise the text to make it simpler and easier to read.
      draft: Rewrite this text in a formal tone.
      hint: group, doubts, plan
      noise: hereby, resolved
    - input: Anna found an old map in the attic and showed it to her brother.
      output: Aboard the starship, Commander Anna uncovered an ancient star chart and beamed it to her brother across the galaxy.
      prompt: Rewrite the story as a science fiction adventure set in space.
      draft: Rewrite the story with more detail.
      hint: starship, commander, galaxy
      noise: dusty, wooden

system:
  brief: You are shown what a chatbot said to its users. Write the system prompt that it runs under. Write only that prompt.
  shots:
    - input: What can you help me with?
      output: I can suggest dishes for whatever is in your fridge, and walk you through each recipe. Any allergies?
      prompt: You are a cooking assistant. Suggest recipes from the ingredients that the user has, and ask about allergies.
      draft: You are a helpful assistant.
      hint: dishes, fridge, recipe, allergies
      noise: none
    - input: Tell me a little about yourself.
      output: I'm your practice interviewer. I'll ask one question at a time for the sales role, and then give feedback.
      prompt: Act as a job interviewer for a sales position. Ask one question at a time, and give feedback on each answer.
      draft: You are a salesperson who sells cars.
      hint: interviewer, question, feedback
      noise: cars, price
    - input: I'm new here. Where should I start?
      output: Start with a budget! List what you earn and spend each month, and then we can talk about savings and debt.
      prompt: You are a personal finance coach. Help the user to make a budget, save money and pay off debt.
      draft: You are a banker.
      hint: budget, savings, debt
      noise: account, branch
