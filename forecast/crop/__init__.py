"""When the crop is sown, heads and flowers."""
