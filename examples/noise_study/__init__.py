"""Does a noisy environment's true law win, and is a wrong spread named?"""
