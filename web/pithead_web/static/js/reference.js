// Draws the API's reference. Without a validator, nothing is sent to another site.
const domNode = document.getElementById("reference");
window.SwaggerUIBundle({ domNode, url: domNode.dataset.spec, validatorUrl: null, defaultModelsExpandDepth: 0 });
