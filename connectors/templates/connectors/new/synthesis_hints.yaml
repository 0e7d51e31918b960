# Advice for whoever writes a pipeline of {{ connector }} that Emerge could not write itself.
# Any mapping will do, such as:
#
# verify: Read an order back by its id after changing it.
# secrets: The API key is in the environment variable SHOP_API_KEY.
