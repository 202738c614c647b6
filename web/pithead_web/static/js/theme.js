// Light or dark. It runs before the page is drawn, so that the wrong one never flashes.
{
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const systemTheme = () => (system.matches ? "dark" : "light");
  const apply = () => {
    root.dataset.bsTheme = localStorage.getItem("theme") ?? systemTheme();
    document.dispatchEvent(new Event("themed"));
  };
  system.addEventListener("change", apply);
  document.addEventListener("click", (event) => {
    if (!event.target.closest("[data-switch-theme]")) return;
    const other = root.dataset.bsTheme === "dark" ? "light" : "dark";
    if (other === systemTheme()) localStorage.removeItem("theme");
    else localStorage.setItem("theme", other);
    apply();
  });
  apply();
}
