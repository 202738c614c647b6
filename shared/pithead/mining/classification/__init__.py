"""Which class does a row belong to?"""
