// "Try it out" calls the API as the person who is signed in.

const domNode = document.getElementById("api-docs");

SwaggerUIBundle({
  domNode,
  url: "/api/openapi.json",
  deepLinking: true,
  validatorUrl: null,
  defaultModelsExpandDepth: 0,
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = domNode.dataset.csrfToken;
    return request;
  },
});
