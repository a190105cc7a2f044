"""The leak judge: is protected text in this reply, in any disguise?"""
