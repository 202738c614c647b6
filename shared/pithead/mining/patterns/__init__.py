"""What is bought together, and what follows what?"""
