"""Which rows belong together?"""
