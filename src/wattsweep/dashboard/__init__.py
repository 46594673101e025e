"""`wattsweep serve`: campaigns, packs, traces and profiles in a browser, as a Flask application.

- `app` builds the application and opens its server.
- `guards` refuses requests that come from other sites.
- `folders` walks the folder that is served, and recognises campaigns in it.
- `entries` describes the campaigns, traces and profiles there, and keeps their comments.
- `packed` lets a pack be read as if it were a campaign's folder.
- `cache` keeps unpacked packs and rebuilt reports out of the user's folders.
- `index` holds the entries in SQLite, and looks them up for the pages.
- `listing` has the pages of the list, of a campaign and of the trash.
- `answers` reads what a campaign's page says from its result tables.
- `reports` chooses between a campaign's stored results and ones that it rebuilds.
- `tasks` has the pages of a trace and of the comparison of traces.
- `charts` draws the charts on those pages.
- `labels` shortens names so that they stay distinct.
- `profiles` has the page of a profile.
- `trash` moves entries into the trash and back.
"""
