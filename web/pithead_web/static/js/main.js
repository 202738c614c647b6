// Each module finds its elements by their data attributes, and hears "updated" when the page has new ones.
import "./charts.js";
import "./completions.js";
import "./controls.js";
import "./fields.js";
import "./forms.js";
import "./live.js";
import "./query.js";
import "./scrolling.js";

document.dispatchEvent(new Event("updated"));
