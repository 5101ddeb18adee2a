"""The audit's reports. `outline` says what they hold; `text`, `markdown` and `page` each show it in their own way."""
