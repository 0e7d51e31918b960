from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("pipelines", "0005_imported_runs"),
    ]

    operations = [
        migrations.AlterField(
            model_name="version",
            name="origin",
            field=models.CharField(
                choices=[
                    ("crystallized", "Crystallized"),
                    ("agent", "Agent"),
                    ("person", "Person"),
                    ("legacy", "Legacy"),
                    ("hub", "Hub"),
                    ("package", "Package"),
                    ("discovered", "Discovered"),
                ],
                max_length=16,
            ),
        ),
    ]
