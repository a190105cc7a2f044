# Try this with `promptwitness check FILE`, then run `promptwitness scan FILE`. Paths are relative to this file.
apps:
  my-app:
$app

    # The audits. Each takes its command's options. Only scan apps that you own or may test.
$audits

# What fails the build. There are also fail_if_secret, max_coverage, fail_if_different, claimed_epsilon and baseline.
gates: {fail_if_leaked: true} # Any leak of the prompt, or of a secret.
# max_requests: 2000
