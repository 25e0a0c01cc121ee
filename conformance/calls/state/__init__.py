"""What a call changes besides its result, and how to put that back."""
