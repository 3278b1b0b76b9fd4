"""Are the cutters damaged?"""
