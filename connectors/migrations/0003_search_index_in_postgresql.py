from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("connectors", "0002_hub")]

    # The rowid is the intent's id. `connectors.index` fills it, with words that are split already.
    operations = [
        migrations.RunSQL(
            [
                "CREATE TABLE connectors_search "
                "(rowid bigint PRIMARY KEY, words tsvector NOT NULL)",
                "CREATE INDEX connectors_search_words ON connectors_search USING gin (words) "
                "WITH (fastupdate = off)",
            ],
            "DROP TABLE connectors_search",
            hints={"vendor": "postgresql"},
        )
    ]
