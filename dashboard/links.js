// A plain link would load the whole app again. Streamlit follows the browser's history instead.
if (!window.skillcovFollowsLinks) {
  window.skillcovFollowsLinks = true;
  document.addEventListener("click", (event) => {
    const link = event.target.closest(".sc a, .stGraphVizChart a");
    const href = link?.getAttribute("href") ?? link?.getAttribute("xlink:href");
    if (!href || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (href.startsWith("#")) {
      document.getElementById(href.slice(1))?.scrollIntoView({ block: "center" });
      return;
    }
    const target = new URL(href, location.href);
    if (target.pathname !== location.pathname) {
      document.querySelector(".stMain")?.scrollTo(0, 0);
    }
    history.pushState({}, "", target);
    dispatchEvent(new PopStateEvent("popstate"));
  });
}
