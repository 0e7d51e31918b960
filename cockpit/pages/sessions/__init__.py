"""The Sessions screen. Each tab shows everyone's records or, with `session_id`, one session's."""

from cockpit.pages.sessions import context, deltas, listing, risks, spans

urlpatterns = [
    *listing.urlpatterns,
    *spans.urlpatterns,
    *deltas.urlpatterns,
    *risks.urlpatterns,
    *context.urlpatterns,
]
