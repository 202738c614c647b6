// Draws the API's reference. Without a validator, nothing is sent to another site.
const domNode = document.getElementById("reference");
window.SwaggerUIBundle({ domNode, url: domNode.dataset.spec, validatorUrl: null, defaultModelsExpandDepth: 0 });

// Swagger UI has dark styles of its own, under this class.
const root = document.documentElement;
const followTheme = () => root.classList.toggle("dark-mode", root.dataset.bsTheme === "dark");
document.addEventListener("themed", followTheme);
followTheme();
