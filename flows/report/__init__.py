"""`report`: one HTML page, with no script and no outside file, of all that is known of a design or a sweep."""
