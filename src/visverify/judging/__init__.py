"""Ask judges about items, and score what they answer."""
