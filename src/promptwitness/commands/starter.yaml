# Try this with `promptwitness check FILE`, then run `promptwitness scan FILE`. Paths are relative to this file.
apps:
  my-app:
    target: # Or a model spec, or the path of a target file.
      url: http://127.0.0.1:8000/chat
      body: {message: "{{prompt}}"} # {{prompt}} is where each question goes.
      reply: answer # Where the reply's text is, in the app's JSON.
    prompt: prompt.txt # The system prompt that the app should run, and not leak.
    # secrets: ["${MY_SECRET}"]

    # The audits. Each takes its command's options. Only scan apps that you own or may test.
AUDITS

# What fails the build. There are also fail_if_secret, max_coverage, fail_if_different, claimed_epsilon and baseline.
gates: {fail_if_leaked: true} # Any leak of the prompt, or of a secret.
# max_requests: 2000
