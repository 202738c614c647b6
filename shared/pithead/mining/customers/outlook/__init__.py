"""Who will come back, and what will they spend?"""
