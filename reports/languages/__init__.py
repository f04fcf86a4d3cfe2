"""What is said, apart from the language that it is said in.

The bulletin, mail and pages state ``facts``. A ``wording`` puts those into one reader's words, from
that language's ``catalogue``.
"""
