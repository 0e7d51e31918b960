"""The Profile screen: rules, the text that is served, the review queue, generations and mining."""

from cockpit.pages.profile import (
    forgetting,
    generations,
    listing,
    mining,
    queue,
    rule,
    served,
    sync,
)

urlpatterns = [
    *listing.urlpatterns,
    *rule.urlpatterns,
    *served.urlpatterns,
    *queue.urlpatterns,
    *generations.urlpatterns,
    *sync.urlpatterns,
    *mining.urlpatterns,
    *forgetting.urlpatterns,
]
