"""The head blight paper's study of one survey date: its factors, models, scores and maps."""
