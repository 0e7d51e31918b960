from django.db import migrations


class Migration(migrations.Migration):
    initial = True

    # The rowid is the intent's id. `connectors.index` fills it, with words that are split already.
    operations = [
        migrations.RunSQL(
            "CREATE VIRTUAL TABLE connectors_search USING fts5(name, about, tokenize = 'ascii')",
            "DROP TABLE connectors_search",
        ),
        migrations.RunSQL(
            "CREATE VIRTUAL TABLE connectors_words USING fts5vocab(connectors_search, 'row')",
            "DROP TABLE connectors_words",
        ),
    ]
