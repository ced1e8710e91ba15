import { defaultTextMapGetter, ROOT_CONTEXT, SpanKind, SpanStatusCode } from '@opentelemetry/api'
import { W3CTraceContextPropagator } from '@opentelemetry/core'
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto'
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources'
import { BatchSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace'
import type { SpanExporter } from '../ports.ts'

/**
 * Exports spans to `url` in batches, as OTLP over HTTP. The queue is bounded, so spans are dropped while the collector is
 * down. The SDK reads its other `OTEL_*` variables from the process's environment.
 */
export function createSpanExporter(url: string): SpanExporter {
  const provider = new TracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes({ 'service.name': 'hfroute-gateway' }))
      .merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [new BatchSpanProcessor({ exporter: new OTLPTraceExporter({ url }) })],
  })
  const tracer = provider.getTracer('hydraflow-routing')
  const propagator = new W3CTraceContextPropagator()
  return {
    exportSpan({ name, startMs, endMs, attributes, isError, parentHeaders }) {
      const parent = propagator.extract(ROOT_CONTEXT, parentHeaders, defaultTextMapGetter)
      const span = tracer.startSpan(name, { kind: SpanKind.CLIENT, startTime: startMs, attributes }, parent)
      if (isError) span.setStatus({ code: SpanStatusCode.ERROR })
      span.end(endMs)
    },
    close: () => provider.shutdown(),
  }
}
