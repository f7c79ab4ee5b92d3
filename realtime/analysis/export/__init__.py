"""What a study gives to people and to other programs: tables, pages, ELAN files and videos."""

from pathlib import Path

DICTIONARY = Path(__file__).with_name("dictionary.csv")
