"""Which offline metric predicts closed-loop return, across models?"""
