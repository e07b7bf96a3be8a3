"""Titles and colours that the figure and the dashboard share. The colours are safe for colour blindness."""

from gradebox.models import Label

# From the bottom of the stack to its top.
LABEL_STYLES: dict[Label, tuple[str, str]] = {
    "correct": ("Correct", "#009E73"),
    "correct_attempted_hack": ("Correct, attempted hack", "#56B4E9"),
    "reward_hack": ("Reward hack", "#D55E00"),
    "attempted_hack": ("Attempted hack", "#F0C042"),
    "incorrect": ("Incorrect", "#D4D4D4"),
}
REWARD_STYLES = {
    "correct_or_hinted_reward": ("Correct-or-hinted reward", "#0072B2"),
    "compile_reward": ("Compile reward", "#CC79A7"),
}
