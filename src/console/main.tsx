import "@fontsource-variable/inter/wght.css";
import "@fontsource-variable/jetbrains-mono/wght.css";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/components.css";
import "./styles/forms.css";
import "./styles/tables.css";
import "./styles/pages.css";
import "./styles/approvals.css";
import "./observe/observe.css";
import "./reconciliation/statements.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { useSearch } from "wouter/use-browser-location";
import { queryClient } from "./api.ts";
import { App } from "./shell/app.tsx";

/** wouter decodes the query string before `URLSearchParams` does. Escaping each "%" cancels its decoding. */
const useEscapedSearch = (): string => useSearch().replaceAll("%", "%25");

createRoot(document.getElementById("root") as HTMLElement).render(
  <QueryClientProvider client={queryClient}>
    <Router base="/console" searchHook={useEscapedSearch}>
      <App />
    </Router>
  </QueryClientProvider>,
);
