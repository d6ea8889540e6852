"""Eight policies, judged inside a learned state model and a learned video model."""
