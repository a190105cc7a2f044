"""`classify`: how sensitive each rule of a prompt is, as a file for its owner to correct."""
