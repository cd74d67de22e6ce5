"""train"""
def add_arguments(parser): pass
def execute(args): raise NotImplementedError
