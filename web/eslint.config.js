import tseslint from "typescript-eslint";

const MARKUP_SINKS = ["innerHTML", "outerHTML", "insertAdjacentHTML", "createContextualFragment", "srcdoc"];

export default tseslint.config(
    { files: ["test/*.js"], extends: [tseslint.configs.recommended] },
    {
        files: ["src/**/*.ts"],
        extends: [tseslint.configs.strictTypeChecked],
        languageOptions: { parserOptions: { projectService: true } },
        rules: {
            "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
            "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
            "no-restricted-properties": [
                "error",
                ...MARKUP_SINKS.map((property) => ({
                    property,
                    message: "Names from a trace must stay text.",
                })),
            ],
            eqeqeq: "error",
        },
    },
);
