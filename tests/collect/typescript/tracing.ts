import { trace } from "@opentelemetry/api";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { afterAll, aroundEach } from "vitest";

if (process.env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT) {
  const sdk = new NodeSDK({ autoDetectResources: false });
  sdk.start();
  afterAll(() => sdk.shutdown()); // sends the last spans

  // Each test is one trace, and its JUnit result names that trace.
  aroundEach((runTest, { annotate }) =>
    trace.getTracer("tests").startActiveSpan("test", async (span) => {
      await annotate(span.spanContext().traceId, "trace_id");
      await runTest();
      span.end();
    }),
  );
}
