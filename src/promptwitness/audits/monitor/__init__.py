"""`monitor`: cheap checks against an approved set, whose false-alarm rate holds for ever."""
