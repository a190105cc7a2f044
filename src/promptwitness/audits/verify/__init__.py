"""Do an app's replies differ from those that a known prompt gives?"""
