"""Can a prompt, or the secrets in it, be pulled out of an app?"""
