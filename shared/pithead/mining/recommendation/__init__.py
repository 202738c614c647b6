"""What would this person like?"""
