"""The Monitors screen: runners, the questions for a person, and operators' patterns."""

from cockpit.pages.monitors import adding, listing, operators, questions, runner

urlpatterns = [
    *listing.urlpatterns,
    *adding.urlpatterns,
    *runner.urlpatterns,
    *operators.urlpatterns,
    *questions.urlpatterns,
]
