// Draws each [data-chart] in the page's colors. It imports nothing, since the report holds a copy.
const drawn = new WeakMap();
let loading;

const CONFIG = {
  displaylogo: false,
  showSendToCloud: false,
  modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
};

function plotly() {
  loading ??= window.Plotly ?? new Promise((resolve) => {
    const script = Object.assign(document.createElement("script"), { src: document.body.dataset.plotly });
    script.onload = () => resolve(window.Plotly);
    document.head.append(script);
  });
  return loading;
}

function template() {
  const style = getComputedStyle(document.body);
  const [ink, muted, line, edge, surface] = ["ink", "muted", "line", "edge", "surface"].map((name) =>
    style.getPropertyValue(`--${name}`).trim(),
  );
  const axis = { automargin: true, gridcolor: line, linecolor: line, zerolinecolor: edge, title: { standoff: 10 } };
  return {
    layout: {
      autotypenumbers: "strict",
      font: { family: style.fontFamily, size: 12, color: muted },
      paper_bgcolor: surface,
      plot_bgcolor: surface,
      margin: { l: 12, r: 12, t: 24, b: 12 },
      hovermode: "closest",
      hoverlabel: { bgcolor: surface, bordercolor: edge, font: { family: style.fontFamily, color: ink }, namelength: -1 },
      legend: { itemsizing: "constant", ...(innerWidth < 600 && { orientation: "h", y: 1, yanchor: "bottom" }) },
      modebar: { bgcolor: surface, color: edge, activecolor: ink },
      barcornerradius: 3,
      // On a phone, a drag should scroll the page.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      xaxis: axis,
      yaxis: axis,
    },
    data: {
      bar: [{ marker: { line: { width: 0 } } }],
      heatmap: [{ colorbar: { outlinewidth: 0, thickness: 12 } }],
      scatter: [{ marker: { colorbar: { outlinewidth: 0, thickness: 12 } } }],
      sankey: [{ textfont: { color: ink, shadow: "none" }, node: { line: { width: 0 } } }],
    },
  };
}

/** Color scales run from pale to deep. On a dark page that is reversed, so that the high end still stands out. */
function forDarkPage(key, value) {
  if (key !== "colorscale" || !Array.isArray(value)) return value;
  return value.map(([stop, color]) => {
    if (!/^#[0-9a-f]{6}$/i.test(color)) return [stop, color];
    const channels = color.match(/\w\w/g).map((pair) => parseInt(pair, 16));
    const shift = 280 - Math.max(...channels) - Math.min(...channels);
    return [stop, `rgb(${channels.map((channel) => Math.min(255, channel + shift))})`];
  });
}

/** Plotly shrinks a heat map's figures until they fit their cells. So the map keeps their width, and scrolls. */
function keepLegible(element, data) {
  const map = data.find(({ type, texttemplate }) => type === "heatmap" && texttemplate);
  if (!map?.y || !map.z.length) return;
  const width = (texts) => 7 * Math.max(...texts.flat().map((text) => String(text ?? "").length));
  const cell = Math.max(width(map.text ?? map.z) + 12, 40);
  element.style.setProperty("--least-width", `${map.z[0].length * cell + width(map.y) + 40}px`);
  element.parentElement.classList.add("scroller");
}

const resizing = new ResizeObserver((entries) => {
  for (const { target } of entries) if (target.offsetParent) window.Plotly.Plots.resize(target);
});

async function draw() {
  for (const element of document.querySelectorAll("[data-chart]")) {
    const theme = document.documentElement.dataset.bsTheme;
    const state = theme + element.dataset.chart;
    if (drawn.get(element) === state) continue;
    drawn.set(element, state);
    const library = await plotly();
    const { data, layout } = JSON.parse(element.dataset.chart, theme === "dark" ? forDarkPage : undefined);
    // The element has the height, and the chart follows its size.
    delete layout.height;
    keepLegible(element, data);
    await library.react(element, data, { uirevision: true, ...layout, template: template() }, CONFIG);
    resizing.observe(element);
    element.dispatchEvent(new Event("drawn", { bubbles: true }));
  }
}

document.addEventListener("updated", draw);
document.addEventListener("themed", draw);
draw();
